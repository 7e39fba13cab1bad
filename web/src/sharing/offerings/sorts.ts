import type { Schemas } from "../../api/client";

export type Sort = NonNullable<Schemas["OfferingState"]["sort"]>;

export const SORTS: Record<Sort, { label: string; about: string }> = {
  snapshot: {
    label: "Data on request",
    about: "Each order takes a snapshot of the source and runs the workflow on it.",
  },
  latest: { label: "Stored result", about: "It serves the latest result of a workflow that runs by itself." },
  infrastructure: { label: "Processing service", about: "It processes others' rows, as a hop in their chains." },
};

export const sortOf = ({ infrastructure, latest }: { infrastructure?: unknown; latest?: unknown }): Sort =>
  infrastructure ? "infrastructure" : latest ? "latest" : "snapshot";
