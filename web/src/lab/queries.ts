import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { type Document, mappingOf, type Outlined, pick } from "./document";

// As text, since the order of keys matters and a query key would sort them.
export const outlineKey = (document: Document) => ["lab", "outline", JSON.stringify(document)];

export async function fetchOutlined(document: Document): Promise<Outlined> {
  return { document, outline: await ask(api.POST("/api/v1/drafts/outline", { body: { document } })) };
}

/** `text` is the YAML that the document was edited from. */
export const fetchSource = (document: Document, text = "") =>
  ask(api.POST("/api/v1/drafts/source", { body: { document, text } }));

/** Lets a query wait for a pause in typing: the next key abandons it before it has asked anything. */
export async function pause(milliseconds: number, signal: AbortSignal) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  signal.throwIfAborted();
}

export const servicesQuery = queryOptions({
  queryKey: ["lab", "services"],
  queryFn: () => ask(api.GET("/api/v1/services")),
  staleTime: 60_000,
});

export const schemaQuery = queryOptions({
  queryKey: ["lab", "schema"],
  queryFn: () => ask(api.GET("/api/v1/schema")),
  staleTime: Number.POSITIVE_INFINITY,
});

/** The schema of some keys of one of the server's models, in the given order. */
export function useModelSchema(model: "Workflow" | "Step" | "Trigger", keys: string[]) {
  const { data } = useQuery(schemaQuery);
  // Until it has come, a field would take a list or a number as text.
  if (!data) return undefined;
  const properties = pick(mappingOf(mappingOf(mappingOf(data.$defs)[model]).properties), keys);
  return { properties: Object.fromEntries(keys.map((key) => [key, properties[key] ?? {}])) };
}
