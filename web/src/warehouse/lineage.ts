import { queryOptions } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";

export type Thing = Schemas["LineageNode"];
export type Lineage = { things: Map<string, Thing>; targets: Map<string, string[]> };
/** The ids on each side of the selected one, nearest first. */
export type Relatives = { upstream: Set<string>; downstream: Set<string> };

export const lineageQuery = queryOptions({
  queryKey: ["warehouse", "lineage"],
  queryFn: () => ask(api.GET("/api/v1/lineage")),
});

export const lineageAddress = ({ kind, name }: { kind: string; name: string }) =>
  `/lineage?node=${encodeURIComponent(`${kind}/${name}`)}`;

/** Those in which one of its loads runs. */
export function workflowsOf({ loads = [] }: Thing): string[] {
  const running = loads.filter(({ disabled }) => !disabled);
  return [...new Set(running.flatMap(({ workflows }) => workflows.map(({ workflow }) => workflow)))];
}

export function indexed(all: Thing[]): Lineage {
  const targets = new Map(all.map(({ id }) => [id, [] as string[]]));
  for (const { id, sources = [] } of all) for (const source of sources) targets.get(source)?.push(id);
  return { things: new Map(all.map((thing) => [thing.id, thing])), targets };
}

export function relativesOf({ things, targets }: Lineage, start: string): Relatives {
  function reach(neighbours: (id: string) => string[] | undefined) {
    const found = new Set([start]);
    for (const id of found) for (const next of neighbours(id) ?? []) found.add(next);
    found.delete(start);
    return found;
  }
  return { upstream: reach((id) => things.get(id)?.sources), downstream: reach((id) => targets.get(id)) };
}
