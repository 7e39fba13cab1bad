import { type Node, Panel, useReactFlow, useViewport } from "@xyflow/react";
import { type PointerEvent, useMemo } from "react";
import { STATUSES, type Status } from "../ui/status";
import classes from "./graph.module.css";
import type { Shown } from "./parts";
import { type Canvas, extentOf } from "./viewport";

/** The whole graph as one path for each status. React Flow's own needs every node, and a component for each. */
export function Minimap({ nodes, steps, canvas }: { nodes: Node[]; steps: Shown["steps"]; canvas: Canvas }) {
  const { x, y, zoom } = useViewport();
  const { setCenter } = useReactFlow();
  const { width, height } = useMemo(() => extentOf(nodes), [nodes]);
  const paths = useMemo(() => {
    const paths = new Map<Status, string>();
    for (const node of nodes) {
      const status = steps.get(node.id)?.status ?? "queued";
      paths.set(status, `${paths.get(status) ?? ""}M${node.position.x} ${node.position.y}h${node.width}`);
    }
    // A failure is drawn last, so that its neighbours cannot hide it.
    return [...paths].sort(([a], [b]) => Number(a === "failed") - Number(b === "failed"));
  }, [nodes, steps]);

  function goTo(event: PointerEvent) {
    if (!event.buttons) return;
    const map = event.currentTarget.getBoundingClientRect();
    setCenter(((event.clientX - map.x) / map.width) * width, ((event.clientY - map.y) / map.height) * height, { zoom });
  }

  return (
    <Panel position="bottom-right" className={classes.minimap}>
      <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none" onPointerDown={goTo} onPointerMove={goTo}>
        <title>Map of the graph</title>
        {paths.map(([status, path]) => (
          <path key={status} d={path} stroke={`var(--mantine-color-${STATUSES[status].color}-6)`} />
        ))}
        <rect x={-x / zoom} y={-y / zoom} width={canvas.clientWidth / zoom} height={canvas.clientHeight / zoom} />
      </svg>
    </Panel>
  );
}
