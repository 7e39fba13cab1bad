import "@xyflow/react/dist/style.css";
import { useComputedColorScheme } from "@mantine/core";
import {
  Background,
  Controls,
  type Edge,
  type EdgeTypes,
  type Node,
  type NodeTypes,
  Position,
  ReactFlow,
  type ReactFlowInstance,
  type Viewport,
} from "@xyflow/react";
import { useEffectEvent, useLayoutEffect, useMemo, useRef, useState } from "react";
import classes from "./graph.module.css";
import type { Link } from "./layers";
import { layOut, NODE_HEIGHT } from "./layout";
import { type Colors, Minimap } from "./Minimap";
import { hasMoved, isInView, MARGIN, partNear, viewOf } from "./viewport";

/** With more nodes than this, the view starts at one of them, and only what is visible is drawn. */
const MOST_SHOWN_WHOLE = 30;

type Props = {
  nodes: Node[];
  edges: Edge[];
  nodeTypes: NodeTypes;
  edgeTypes: EdgeTypes;
  selected: string | null;
  onDeselect: () => void;
  /** Where the view of a large graph starts if nothing is selected. */
  start: () => string;
  colors: Colors;
};

/** A graph to look at, of any size. */
export function GraphView({ nodes, edges, nodeTypes, edgeTypes, selected, onDeselect, start, colors }: Props) {
  const large = nodes.length > MOST_SHOWN_WHOLE;
  const colorMode = useComputedColorScheme();
  const canvas = useRef<HTMLDivElement>(null);
  const flow = useRef<ReactFlowInstance>(null);
  const [view, setView] = useState<Viewport>();
  const drawn = useMemo(
    () =>
      large && view && canvas.current ? partNear({ nodes, edges }, view, canvas.current, selected) : { nodes, edges },
    [nodes, edges, large, view, selected],
  );

  // Choosing a node opens a panel that narrows the canvas, and the node may be far away.
  const bringIntoView = useEffectEvent((selected: string | null) => {
    const id = selected ?? (large ? start() : null);
    const focus = nodes.find((node) => node.id === id);
    if (!canvas.current) return;
    if (!flow.current) return setView(viewOf(nodes, focus, canvas.current));
    if (selected && focus && !isInView(focus, flow.current.getViewport(), canvas.current))
      flow.current.setViewport(viewOf(nodes, focus, canvas.current));
  });
  useLayoutEffect(() => bringIntoView(selected), [selected]);

  return (
    <div ref={canvas} className={classes.frame}>
      {view && (
        <ReactFlow
          className={classes.canvas}
          forceColorMode={colorMode}
          nodes={drawn.nodes}
          edges={drawn.edges}
          nodeTypes={nodeTypes}
          edgeTypes={edgeTypes}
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
          onPaneClick={onDeselect}
        >
          <Background />
          <Controls
            showInteractive={false}
            showFitView={!large}
            fitViewOptions={{ padding: MARGIN, maxZoom: 1 }}
            orientation="horizontal"
          />
          {large && canvas.current && <Minimap nodes={nodes} colors={colors} canvas={canvas.current} />}
        </ReactFlow>
      )}
    </div>
  );
}

/** Nodes of one type, laid out, and wide enough for most of these labels. */
export function placedNodes(type: string, ids: string[], links: Link[], labels = ids): Node[] {
  const width = Math.min(320, Math.max(144, 52 + 9 * Math.max(...labels.map((label) => label.length))));
  // With sizes and handles known beforehand, no node has to be drawn in order to be measured.
  const handles: Node["handles"] = [
    { type: "target", position: Position.Left, x: 0, y: NODE_HEIGHT / 2, width: 1, height: 1 },
    { type: "source", position: Position.Right, x: width, y: NODE_HEIGHT / 2, width: 1, height: 1 },
  ];
  const size = { width, height: NODE_HEIGHT };
  return [...layOut(ids, links, width)].map(([id, position]) => ({
    id,
    position,
    type,
    data: {},
    handles,
    ...size,
    measured: size,
  }));
}
