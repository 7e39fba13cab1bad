import { queryOptions } from "@tanstack/react-query";
import { ApiError, api, ask, type Schemas } from "../api/client";
import { useCan, useSession } from "../api/session";
import { showNote } from "./showNote";

export type Named = { kind: string; name: string };

/** Those that designers may change. Templates and presets have owners, and the rest are for admins. */
export const DESIGNED_KINDS = ["workflow", "entity", "schedule", "group", "instances"];

export const pluralOf = (kind: string) => kind.replace(/y$/, "ie").replace(/s?$/, "s");

export const definitionQuery = ({ kind, name }: Named) =>
  queryOptions({
    queryKey: ["library", "definition", kind, name],
    queryFn: () => ask(api.GET("/api/v1/definitions/{kind}/{name}", { params: { path: { kind, name } } })),
  });

/** For editing: with its text, and with nothing in the document that JavaScript would alter. */
export const fetchStored = (kind: string, name: string) =>
  ask(api.GET("/api/v1/drafts/{kind}/{name}", { params: { path: { kind, name } } }));

/** The version 0 stands for a definition that must not exist yet. Returns the new one. */
export async function store({ kind, name }: Named, body: Schemas["EditToSave"]): Promise<number> {
  const change = await ask(api.PUT("/api/v1/drafts/{kind}/{name}", { params: { path: { kind, name } }, body }));
  showNote(change);
  return change.version ?? 0;
}

/** As `store`, but says so in plain words if a new definition's name is taken. */
export const storeFromForm = (named: Named, body: Schemas["EditToSave"]) =>
  store(named, body).catch((error) => {
    const taken = !body.version && error instanceof ApiError && error.status === 412;
    throw taken ? new Error(`The name '${named.name}' is taken by another ${named.kind}.`) : error;
  });

export const listQuery = (kind: string) =>
  queryOptions({
    queryKey: ["library", "list", kind],
    queryFn: () => ask(api.GET("/api/v1/definitions/{kind}", { params: { path: { kind } } })),
  });

export const dependantsQuery = ({ kind, name }: Named) =>
  queryOptions({
    queryKey: ["library", "dependants", kind, name],
    queryFn: () => ask(api.GET("/api/v1/definitions/{kind}/{name}/dependants", { params: { path: { kind, name } } })),
  });

export const workflowStatesQuery = queryOptions({
  queryKey: ["library", "workflows"],
  queryFn: () => ask(api.GET("/api/v1/library/workflows")),
});

export const interfacesQuery = queryOptions({
  queryKey: ["library", "interfaces"],
  queryFn: () => ask(api.GET("/api/v1/interfaces")),
});

export function addressOf({ kind, name }: Schemas["Dependant"]): string {
  const part = encodeURIComponent(name);
  if (kind === "participant") return `/partners?q=${part}`;
  if (["entity", "schedule"].includes(kind)) return `/${pluralOf(kind)}?q=${part}`;
  return ["pool", "alert"].includes(kind) ? `/admin/${kind}s?q=${part}` : `/${pluralOf(kind)}/${part}`;
}

export const serviceUsesQuery = queryOptions({
  queryKey: ["library", "services"],
  queryFn: () => ask(api.GET("/api/v1/library/services")),
});

/** Tells whether the user may change a template or a preset that has this owner. */
export function useMayChangeOwned() {
  const user = useSession().data;
  const [designs, administers] = [useCan("designer"), useCan("admin")];
  return (owner: string | null | undefined) => administers || (designs && owner === user?.name);
}
