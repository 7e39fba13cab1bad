import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";

export type Table = Schemas["InstanceTable"];
/** `key` is the name that it is stored under, or a number for a new row. */
export type Row = { key: string | number; cells: Record<string, string> };

/** A table's rows while they are edited. A draft keeps the version that it began with, so a stale save is refused. */
export function useRows(table: Table) {
  const queries = useQueryClient();
  const [draft, setDraft] = useState<{ rows: Row[]; version: number }>();
  const rows = draft?.rows ?? table.rows.map(({ cells }): Row => ({ key: cells.instance ?? "", cells }));
  const version = draft?.version ?? table.version;
  const set = (next: Row[]) => setDraft({ rows: next, version });
  const save = useMutation({
    mutationFn: async () => {
      const body = { rows: rows.map(({ cells }) => cells), version, replace: true };
      await ask(api.PUT("/api/v1/instances/{name}/rows", { params: { path: { name: table.name } }, body }));
      // Or the old rows would show for a moment.
      await queries.refetchQueries({ queryKey: ["many", "instances", table.name] });
    },
    meta: { inline: true },
    onSuccess: () => setDraft(undefined),
  });
  const blank = Object.fromEntries(table.columns.map(({ title }) => [title, ""]));
  const lastNew = rows.reduce((most, { key }) => (typeof key === "number" ? Math.max(most, key) : most), 0);
  return {
    rows,
    save,
    isDirty: !!draft,
    add: () => set([...rows, { key: lastNew + 1, cells: { ...blank, instance: "", enabled: "true" } }]),
    remove: (row: Row) => set(rows.filter(({ key }) => key !== row.key)),
    edit: (row: Row, title: string, text: string) =>
      set(rows.map((each) => (each.key === row.key ? { ...each, cells: { ...each.cells, [title]: text } } : each))),
    discard() {
      setDraft(undefined);
      save.reset();
    },
  };
}

export type Rows = ReturnType<typeof useRows>;
