import { useReactFlow, type Viewport } from "@xyflow/react";
import { useEffect, useEffectEvent, useMemo, useState } from "react";
import { type Canvas, hasMoved, isInView, partNear, viewOf } from "../graph/viewport";
import type { Graph } from "./graph";

export const FIT = { maxZoom: 1, padding: "28px" } as const;
/** With more nodes than this, the view starts at one of them, and only what is near is drawn. */
const MOST_SHOWN_WHOLE = 60;

function middleOfTop(nodes: Graph["nodes"]) {
  const top = Math.min(...nodes.map(({ position }) => position.y));
  const row = nodes.filter(({ position }) => position.y === top).sort((a, b) => a.position.x - b.position.x);
  return row[Math.floor(row.length / 2)];
}

/** Where the canvas looks, and which part of the graph is drawn. */
export function useView({ nodes, edges }: Graph, selected: string[], byHand: boolean, canvas: Canvas) {
  const { fitView, getViewport, setViewport } = useReactFlow();
  const [view, setView] = useState<Viewport>();
  const large = nodes.length > MOST_SHOWN_WHOLE;
  const only = selected.length === 1 ? selected[0] : undefined;
  const size = canvas.clientWidth && `${canvas.clientWidth} ${canvas.clientHeight}`;

  // The view follows an automatic layout, and leaves alone one that was made by hand.
  const extent = large || byHand || !nodes.length ? "" : [nodes.length, edges.length, size].join();
  useEffect(() => void (extent && fitView(FIT)), [extent, fitView]);

  const lookAt = useEffectEvent((id: string | undefined) => {
    const focus = nodes.find((node) => node.id === id) ?? (view ? undefined : middleOfTop(nodes));
    if (!focus || (view && isInView(focus, getViewport(), canvas))) return;
    const next = viewOf(nodes, focus, canvas);
    setView(next);
    setViewport(next);
  });
  useEffect(() => void (large && size && lookAt(only)), [large, size, only]);

  const drawn = useMemo((): Graph => {
    if (!large) return { nodes, edges };
    return view ? partNear({ nodes, edges }, view, canvas, only ?? null) : { nodes: [], edges: [] };
  }, [nodes, edges, large, view, canvas, only]);
  return { large, drawn, onMove: (moved: Viewport) => large && view && hasMoved(view, moved) && setView(moved) };
}
