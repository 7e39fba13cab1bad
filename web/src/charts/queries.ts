import { queryOptions } from "@tanstack/react-query";
import { api, ask } from "../api/client";

export const dataViewsQuery = queryOptions({
  queryKey: ["charts", "kibana"],
  queryFn: () => ask(api.GET("/api/v1/kibana")),
  refetchInterval: 30_000,
});
