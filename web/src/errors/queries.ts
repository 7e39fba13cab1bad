import { queryOptions } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";

export type Reject = Schemas["Reject"];
export type Filter = Schemas["RejectFilter"];
export type Search = Partial<Schemas["RejectSearch"]>;
/** The open rejects that a dialog acts on. It is refused if their number has changed. */
export type Choice = { which: Filter; expect: number };

const REFRESH_MS = 10_000;
const ANY = { source: "", column: "", reason: "", text: "" };

export const openQuery = queryOptions({
  queryKey: ["errors", "open"],
  queryFn: () => ask(api.GET("/api/v1/errors")),
  refetchInterval: REFRESH_MS,
});

export const readsCells = ({ values, text }: Search) => !!(values || text);

/** It is repeated when the numbers of `open` rejects change, unless it reads cells. */
export const searchQuery = (search: Search, open?: Schemas["OpenRejects"][]) =>
  queryOptions({
    queryKey: ["errors", "search", search, !readsCells(search) && open],
    queryFn: () =>
      ask(
        api.POST("/api/v1/errors/search", {
          body: { ...ANY, state: "open", offset: 0, limit: 0, values: false, reasons: false, ...search },
        }),
      ),
    // Each read of cells is audited, so none happens unasked, and they leave memory with the page.
    refetchOnWindowFocus: false,
    gcTime: 0,
  });

export const choiceOf = (ids: string[]): Choice => ({ which: { ...ANY, ids }, expect: ids.length });

export const reasonText = ({ column, reason }: { column: string | null; reason: string }) =>
  column ? `${column}: ${reason}` : reason;
