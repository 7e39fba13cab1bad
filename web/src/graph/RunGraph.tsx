import "@xyflow/react/dist/style.css";
import { useComputedColorScheme } from "@mantine/core";
import { Background, Controls, MiniMap, type Node, Position, ReactFlow, useReactFlow } from "@xyflow/react";
import { useEffect, useMemo, useState } from "react";
import type { Schemas } from "../api/client";
import { STATUSES } from "../ui/status";
import classes from "./graph.module.css";
import { layOut, NODE_HEIGHT } from "./layout";
import { RowsEdge, type Shown, ShownContext, type StepEdge, StepNode } from "./parts";

const NODE_TYPES = { step: StepNode };
const EDGE_TYPES = { rows: RowsEdge };
/** With more steps than this, the whole is unreadable, and the view starts at one of them. */
const MOST_SHOWN_WHOLE = 40;
const WHOLE = { padding: 0.04, maxZoom: 1 };
const around = (id: string) => ({ nodes: [{ id }], minZoom: 0.75, maxZoom: 0.75 });

export function RunGraph({ graph, ...shown }: Shown & { graph: Schemas["RunGraph"] }) {
  const { nodes, edges } = useMemo(() => elementsOf(graph), [graph]);
  const large = nodes.length > MOST_SHOWN_WHOLE;
  const [start] = useState(() => (large ? around(shown.selected ?? mostTelling(shown.steps)) : WHOLE));
  return (
    <ShownContext value={shown}>
      <ReactFlow
        className={classes.canvas}
        forceColorMode={useComputedColorScheme()}
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        fitView
        fitViewOptions={start}
        minZoom={large ? 0.25 : 0.1}
        onlyRenderVisibleElements={large}
        nodesDraggable={false}
        nodesConnectable={false}
        nodesFocusable={false}
        edgesFocusable={false}
        elementsSelectable={false}
        deleteKeyCode={null}
        proOptions={{ hideAttribution: true }}
        onPaneClick={() => shown.onSelect(null)}
      >
        <Background />
        <Controls showInteractive={false} fitViewOptions={WHOLE} orientation="horizontal" />
        {large && (
          <MiniMap
            pannable
            nodeColor={({ id }) => `var(--mantine-color-${STATUSES[shown.steps.get(id)?.status ?? "queued"].color}-6)`}
          />
        )}
        <KeepInView step={shown.selected} large={large} />
      </ReactFlow>
    </ShownContext>
  );
}

/** Choosing a step opens a panel that narrows the canvas, and the step may be far away. */
function KeepInView({ step, large }: { step: string | null; large: boolean }) {
  const { fitView } = useReactFlow();
  useEffect(() => {
    if (step) fitView(around(step));
    else if (!large) fitView(WHOLE);
  }, [step, large, fitView]);
  return null;
}

function mostTelling(steps: Shown["steps"]): string {
  const all = [...steps.values()];
  const withStatus = (status: string) => all.find((step) => step.status === status);
  return (withStatus("failed") ?? withStatus("running") ?? all[0])?.id ?? "";
}

function elementsOf(graph: Schemas["RunGraph"]): { nodes: Node[]; edges: StepEdge[] } {
  const ids = graph.steps.map((step) => step.id);
  const width = Math.min(320, Math.max(144, 52 + 9 * Math.max(...ids.map((id) => id.length))));
  const positions = layOut(ids, graph.edges, width);
  // With sizes and handles known beforehand, no node has to be drawn in order to be measured.
  const handles: Node["handles"] = [
    { type: "target", position: Position.Left, x: 0, y: NODE_HEIGHT / 2, width: 1, height: 1 },
    { type: "source", position: Position.Right, x: width, y: NODE_HEIGHT / 2, width: 1, height: 1 },
  ];
  const size = { width, height: NODE_HEIGHT };
  return {
    nodes: [...positions].map(([id, position]) => ({
      id,
      position,
      type: "step",
      data: {},
      handles,
      ...size,
      measured: size,
    })),
    edges: graph.edges.map(({ source, target, port }, index) => ({
      id: `${index}`,
      type: "rows",
      source,
      target,
      data: { port },
    })),
  };
}
