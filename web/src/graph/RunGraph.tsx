import type { Node } from "@xyflow/react";
import { useMemo } from "react";
import type { Schemas } from "../api/client";
import { GraphView, placedNodes } from "./GraphView";
import { statusColors } from "./Minimap";
import { RowsEdge, type Shown, ShownContext, type StepEdge, StepNode } from "./parts";

const NODE_TYPES = { step: StepNode };
const EDGE_TYPES = { rows: RowsEdge };

export function RunGraph({ graph, ...shown }: Shown & { graph: Schemas["RunGraph"] }) {
  const { steps } = shown;
  const elements = useMemo(() => elementsOf(graph), [graph]);
  const colors = useMemo(() => statusColors(steps), [steps]);
  return (
    <ShownContext value={shown}>
      <GraphView
        {...elements}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        selected={shown.selected}
        onDeselect={() => shown.onSelect(null)}
        start={() => mostTelling(steps)}
        colors={colors}
      />
    </ShownContext>
  );
}

function mostTelling(steps: Shown["steps"]): string {
  const all = [...steps.values()];
  const withStatus = (status: string) => all.find((step) => step.status === status);
  return (withStatus("failed") ?? withStatus("running") ?? all[0])?.id ?? "";
}

function elementsOf(graph: Schemas["RunGraph"]): { nodes: Node[]; edges: StepEdge[] } {
  const ids = graph.steps.map((step) => step.id);
  return {
    nodes: placedNodes("step", ids, graph.edges),
    edges: graph.edges.map(({ source, target, port }, index) => ({
      id: `${index}`,
      type: "rows",
      source,
      target,
      data: { port },
    })),
  };
}
