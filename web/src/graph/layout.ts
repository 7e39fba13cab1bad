import dagre from "@dagrejs/dagre";
import { type Link, layers } from "./layers";

const NODE_WIDTH = 200;
export const NODE_HEIGHT = 60;
const ROW_GAP = 28;
const COLUMN_GAP = 72;
/** Dagre draws small graphs best, but its time grows steeply with nodes and edges. */
const MOST_FOR_DAGRE = 200;

export type Position = { x: number; y: number };

/** The top left corner of each node, with edges running from left to right. */
export function layOut(ids: string[], edges: Link[], width = NODE_WIDTH): Map<string, Position> {
  const known = new Set(ids);
  const links = edges.filter(({ source, target }) => known.has(source) && known.has(target));
  return ids.length + links.length > MOST_FOR_DAGRE ? inColumns(ids, links, width) : withDagre(ids, links, width);
}

function withDagre(ids: string[], edges: Link[], width: number): Map<string, Position> {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: ROW_GAP, ranksep: COLUMN_GAP });
  for (const id of ids) graph.setNode(id, { width, height: NODE_HEIGHT });
  for (const { source, target } of edges) graph.setEdge(source, target, {});
  dagre.layout(graph);
  return new Map(ids.map((id) => [id, { x: graph.node(id).x - width / 2, y: graph.node(id).y - NODE_HEIGHT / 2 }]));
}

function inColumns(ids: string[], edges: Link[], width: number): Map<string, Position> {
  const columns = layers(ids, edges);
  const tallest = Math.max(...columns.map((column) => column.length));
  const positions = new Map<string, Position>();
  for (const [depth, column] of columns.entries()) {
    for (const [row, id] of column.entries()) {
      const y = (row + (tallest - column.length) / 2) * (NODE_HEIGHT + ROW_GAP);
      positions.set(id, { x: depth * (width + 2 * COLUMN_GAP), y });
    }
  }
  return positions;
}
