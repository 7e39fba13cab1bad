import "@xyflow/react/dist/style.css";
import { useComputedColorScheme } from "@mantine/core";
import {
  Background,
  Controls,
  type Node,
  Position,
  ReactFlow,
  type ReactFlowInstance,
  type Viewport,
} from "@xyflow/react";
import { useEffectEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import type { Schemas } from "../api/client";
import classes from "./graph.module.css";
import { layOut, NODE_HEIGHT } from "./layout";
import { Minimap } from "./Minimap";
import { RowsEdge, type Shown, ShownContext, type StepEdge, StepNode } from "./parts";
import { hasMoved, isInView, MARGIN, partNear, viewOf } from "./viewport";

const NODE_TYPES = { step: StepNode };
const EDGE_TYPES = { rows: RowsEdge };
/** With more steps than this, the view starts at one of them, and only what is visible is drawn. */
const MOST_SHOWN_WHOLE = 30;

export function RunGraph({ graph, ...shown }: Shown & { graph: Schemas["RunGraph"] }) {
  const { nodes, edges } = useMemo(() => elementsOf(graph), [graph]);
  const large = nodes.length > MOST_SHOWN_WHOLE;
  const colorMode = useComputedColorScheme();
  const canvas = useRef<HTMLDivElement>(null);
  const flow = useRef<ReactFlowInstance<Node, StepEdge>>(null);
  const [view, setView] = useState<Viewport>();
  const drawn = useMemo(
    () =>
      large && view && canvas.current
        ? partNear({ nodes, edges }, view, canvas.current, shown.selected)
        : { nodes, edges },
    [nodes, edges, large, view, shown.selected],
  );

  // Choosing a step opens a panel that narrows the canvas, and the step may be far away.
  const bringIntoView = useEffectEvent((selected: string | null) => {
    const id = selected ?? (large ? mostTelling(shown.steps) : null);
    const focus = nodes.find((node) => node.id === id);
    if (!canvas.current) return;
    if (!flow.current) return setView(viewOf(nodes, focus, canvas.current));
    if (selected && focus && !isInView(focus, flow.current.getViewport(), canvas.current))
      flow.current.setViewport(viewOf(nodes, focus, canvas.current));
  });
  useLayoutEffect(() => bringIntoView(shown.selected), [shown.selected]);

  return (
    <div ref={canvas} className={classes.frame}>
      <ShownContext value={shown}>
        {view && (
          <ReactFlow
            className={classes.canvas}
            forceColorMode={colorMode}
            nodes={drawn.nodes}
            edges={drawn.edges}
            nodeTypes={NODE_TYPES}
            edgeTypes={EDGE_TYPES}
            defaultViewport={view}
            minZoom={large ? 0.3 : 0.1}
            onViewportChange={(moved) => large && hasMoved(view, moved) && setView(moved)}
            nodesDraggable={false}
            nodesConnectable={false}
            nodesFocusable={false}
            edgesFocusable={false}
            elementsSelectable={false}
            deleteKeyCode={null}
            proOptions={{ hideAttribution: true }}
            onInit={(instance) => {
              flow.current = instance;
            }}
            onPaneClick={() => shown.onSelect(null)}
          >
            <Background />
            <Controls
              showInteractive={false}
              showFitView={!large}
              fitViewOptions={{ padding: MARGIN, maxZoom: 1 }}
              orientation="horizontal"
            />
            {large && canvas.current && <Minimap nodes={nodes} steps={shown.steps} canvas={canvas.current} />}
          </ReactFlow>
        )}
      </ShownContext>
    </div>
  );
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
