import { queryOptions } from "@tanstack/react-query";
import { api, ask } from "./client";

export const providersQuery = queryOptions({
  queryKey: ["login", "providers"],
  queryFn: () => ask(api.GET("/api/v1/login/providers")),
});

/** Nothing for a local user, whose name has no colon. */
export const providerOf = (user = "") => user.match(/^([^:]+):/)?.[1];
