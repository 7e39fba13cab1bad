import { type Node, Panel, useReactFlow, useViewport } from "@xyflow/react";
import { type PointerEvent, useMemo } from "react";
import { STATUSES } from "../ui/status";
import classes from "./graph.module.css";
import type { Shown } from "./parts";
import { type Canvas, extentOf } from "./viewport";

/** The theme's colour of each node, and the one that is drawn last, so that its neighbours cannot hide it. */
export type Colors = { of: (id: string) => string; top: string };

export const statusColors = (steps: Shown["steps"]): Colors => ({
  of: (id) => STATUSES[steps.get(id)?.status ?? "queued"].color,
  top: STATUSES.failed.color,
});

/** The whole graph as one path for each colour. React Flow's own needs every node, and a component for each. */
export function Minimap({ nodes, colors, canvas }: { nodes: Node[]; colors: Colors; canvas: Canvas }) {
  const { x, y, zoom } = useViewport();
  const { setCenter } = useReactFlow();
  const { width, height } = useMemo(() => extentOf(nodes), [nodes]);
  const paths = useMemo(() => {
    const paths = new Map<string, string>();
    for (const node of nodes) {
      const color = colors.of(node.id);
      paths.set(color, `${paths.get(color) ?? ""}M${node.position.x} ${node.position.y}h${node.width}`);
    }
    return [...paths].sort(([a], [b]) => Number(a === colors.top) - Number(b === colors.top));
  }, [nodes, colors]);

  function goTo(event: PointerEvent) {
    if (!event.buttons) return;
    const map = event.currentTarget.getBoundingClientRect();
    setCenter(((event.clientX - map.x) / map.width) * width, ((event.clientY - map.y) / map.height) * height, { zoom });
  }

  return (
    <Panel position="bottom-right" className={classes.minimap}>
      <svg viewBox={`0 0 ${width} ${height}`} preserveAspectRatio="none" onPointerDown={goTo} onPointerMove={goTo}>
        <title>Map of the graph</title>
        {paths.map(([color, path]) => (
          <path key={color} d={path} stroke={`var(--mantine-color-${color}-6)`} />
        ))}
        <rect x={-x / zoom} y={-y / zoom} width={canvas.clientWidth / zoom} height={canvas.clientHeight / zoom} />
      </svg>
    </Panel>
  );
}
