import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { isActive } from "../ui/status";

export type Deployment = Schemas["Deployment"];
export type Traffic = Schemas["Traffic"];

const REFRESH_MS = 2000;

export const isDeployment = (run: Schemas["Run"]) => run.trigger === "deploy";

/** Oldest first. While one replaces another, a workflow has two. */
export function useDeployments(enabled = true): Deployment[] {
  const { data = [] } = useQuery({
    queryKey: ["deployments"],
    queryFn: () => ask(api.GET("/api/v1/deployments")),
    refetchInterval: REFRESH_MS,
    enabled,
  });
  return enabled ? data : [];
}

export const useDeploymentOf = (run: Schemas["Run"]) =>
  useDeployments(isDeployment(run) && isActive(run.status)).find((each) => each.run === run.id);

export const latestOf = (deployments: Deployment[], workflow: string) =>
  deployments.findLast((each) => each.workflow === workflow);
