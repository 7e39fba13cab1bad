import dagre from "@dagrejs/dagre";

export const NODE_WIDTH = 200;
export const NODE_HEIGHT = 60;

export type Position = { x: number; y: number };

/** The top left corner of each node, with edges running from left to right. */
export function layOut(ids: string[], edges: { source: string; target: string }[]): Map<string, Position> {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 28, ranksep: 72 });
  for (const id of ids) graph.setNode(id, { width: NODE_WIDTH, height: NODE_HEIGHT });
  for (const { source, target } of edges) graph.setEdge(source, target, {});
  dagre.layout(graph);
  return new Map(
    ids.map((id) => [id, { x: graph.node(id).x - NODE_WIDTH / 2, y: graph.node(id).y - NODE_HEIGHT / 2 }]),
  );
}
