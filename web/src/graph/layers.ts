export type Link = { source: string; target: string };

/**
 * The nodes in columns, so that every edge points to a later column, each ordered to keep neighbours close.
 * It takes linear time apart from sorting, because it does not route edges.
 */
export function layers(ids: string[], edges: Link[]): string[][] {
  const before = new Map(ids.map((id) => [id, [] as string[]]));
  const after = new Map(ids.map((id) => [id, [] as string[]]));
  for (const { source, target } of edges) {
    before.get(target)?.push(source);
    after.get(source)?.push(target);
  }
  const depths = longestPaths(before, after);
  const columns: string[][] = [];
  for (const id of ids) {
    // A source stands next to its first reader, and not at the far left.
    const readers = before.get(id)?.length ? [] : (after.get(id) ?? []).map((next) => depths.get(next) ?? 1);
    const depth = readers.length ? Math.min(...readers) - 1 : (depths.get(id) ?? 0);
    columns[depth] ??= [];
    columns[depth].push(id);
  }
  const filled = columns.filter(Boolean);
  const heights = new Map<string, number>();
  for (const column of filled) sortByNeighbours(column, before, heights);
  for (const column of filled.toReversed()) sortByNeighbours(column, after, heights);
  for (const column of filled) sortByNeighbours(column, before, heights);
  return filled;
}

type Neighbours = Map<string, string[]>;

/** Nodes in a cycle, which a draft may have, keep the depth at which they were last reached. */
function longestPaths(before: Neighbours, after: Neighbours): Map<string, number> {
  const awaited = new Map([...before].map(([id, sources]) => [id, sources.length]));
  const ready = [...before.keys()].filter((id) => !awaited.get(id));
  const depths = new Map<string, number>();
  for (const id of ready) {
    for (const next of after.get(id) ?? []) {
      depths.set(next, Math.max(depths.get(next) ?? 0, (depths.get(id) ?? 0) + 1));
      awaited.set(next, (awaited.get(next) ?? 0) - 1);
      if (!awaited.get(next)) ready.push(next);
    }
  }
  return depths;
}

function sortByNeighbours(column: string[], neighbours: Neighbours, heights: Map<string, number>) {
  const pulls = new Map<string, number>();
  for (const id of column) {
    const others = neighbours.get(id) ?? [];
    const sum = others.reduce((sum, other) => sum + (heights.get(other) ?? 0), 0);
    pulls.set(id, others.length ? sum / others.length : (heights.get(id) ?? 0));
  }
  column.sort((a, b) => (pulls.get(a) ?? 0) - (pulls.get(b) ?? 0));
  for (const [row, id] of column.entries()) heights.set(id, row - column.length / 2);
}
