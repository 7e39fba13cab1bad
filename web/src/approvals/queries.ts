import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";

export type Approval = Schemas["Approval"];

const REFRESH_MS = 5000;

export const pendingQuery = queryOptions({
  queryKey: ["approvals", "pending"],
  queryFn: () => ask(api.GET("/api/v1/approvals")),
  refetchInterval: REFRESH_MS,
});

export const keyOf = ({ run, step }: Approval) => `${run}/${step}`;

/** What a run has asked. Its own steps announce a change, and those of its sub-workflows do not. */
export function useApprovalsOf(run: Schemas["Run"]): Approval[] {
  const askers = run.steps?.filter(({ service }) => ["approve", "workflow"].includes(service)) ?? [];
  const states = [...new Set(askers.map(({ service, status }) => `${service} ${status}`))].sort();
  const { data } = useQuery({
    queryKey: ["approvals", run.id, states, askers.filter(({ status }) => status === "waiting").length],
    queryFn: () => ask(api.GET("/api/v1/runs/{id}/approvals", { params: { path: { id: run.id } } })),
    enabled: askers.length > 0,
    placeholderData: (earlier) => earlier,
    refetchInterval: !run.finished_at && REFRESH_MS,
  });
  return data ?? [];
}
