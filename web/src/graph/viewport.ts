import { type Edge, getViewportForBounds, type Node, type Viewport } from "@xyflow/react";

export const MARGIN = "20px";
const READABLE_ZOOM = 0.6;
const CLOSE_ZOOM = 0.8;
/** How many pixels beyond the canvas are drawn. */
const NEAR = 300;

export type Canvas = { clientWidth: number; clientHeight: number };

const boxOf = ({ position, width = 0, height = 0 }: Node) => ({ ...position, width, height });

export function extentOf(nodes: Node[]): { width: number; height: number } {
  const boxes = nodes.map(boxOf);
  return {
    width: Math.max(...boxes.map((box) => box.x + box.width)),
    height: Math.max(...boxes.map((box) => box.y + box.height)),
  };
}

/** The whole graph, unless that is too small to read and there is a node to look at. */
export function viewOf(nodes: Node[], focus: Node | undefined, { clientWidth, clientHeight }: Canvas): Viewport {
  const { width, height } = extentOf(nodes);
  const whole = getViewportForBounds({ x: 0, y: 0, width, height }, clientWidth, clientHeight, 0.1, 1, MARGIN);
  if (!focus || whole.zoom >= READABLE_ZOOM) return whole;
  const box = boxOf(focus);
  return {
    x: offset(box.x + box.width / 2, width, clientWidth),
    y: offset(box.y + box.height / 2, height, clientHeight),
    zoom: CLOSE_ZOOM,
  };
}

/** Centres a point, as far as that wastes no room beyond the graph's ends. */
function offset(point: number, extent: number, room: number): number {
  const margin = Number.parseInt(MARGIN, 10);
  const spare = room - extent * CLOSE_ZOOM;
  if (spare >= 0) return spare / 2;
  return Math.min(margin, Math.max(spare - margin, room / 2 - point * CLOSE_ZOOM));
}

export function isInView(node: Node, { x, y, zoom }: Viewport, { clientWidth, clientHeight }: Canvas): boolean {
  const box = boxOf(node);
  const [left, top] = [box.x * zoom + x, box.y * zoom + y];
  return left >= 0 && top >= 0 && left + box.width * zoom <= clientWidth && top + box.height * zoom <= clientHeight;
}

/** Whether the view has changed enough for other nodes to be needed. */
export function hasMoved(from: Viewport, to: Viewport): boolean {
  return Math.hypot(to.x - from.x, to.y - from.y) > NEAR / 2 || Math.abs(to.zoom / from.zoom - 1) > 0.05;
}

/**
 * The nodes in and near the view, and the edges between them. Of the edges that lead far away, which would only be a
 * thicket, those of the selected node remain.
 */
export function partNear<Box extends Node, Link extends Edge>(
  { nodes, edges }: { nodes: Box[]; edges: Link[] },
  { x, y, zoom }: Viewport,
  canvas: Canvas,
  selected: string | null,
): { nodes: Box[]; edges: Link[] } {
  const overlaps = (start: number, size: number, room: number) => start + size > -NEAR && start < room + NEAR;
  const isNear = ({ position, width = 0, height = 0 }: Node) =>
    overlaps(position.x * zoom + x, width * zoom, canvas.clientWidth) &&
    overlaps(position.y * zoom + y, height * zoom, canvas.clientHeight);
  const near = new Set(nodes.filter(isNear).map((node) => node.id));
  const kept = edges.filter(
    ({ source, target }) => source === selected || target === selected || (near.has(source) && near.has(target)),
  );
  const ends = new Set(kept.flatMap((edge) => [edge.source, edge.target]));
  return { nodes: nodes.filter((node) => near.has(node.id) || ends.has(node.id)), edges: kept };
}
