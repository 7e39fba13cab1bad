import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "./client";
import { SESSION } from "./queries";

export type Role = Schemas["Role"];
export const ROLES: Role[] = ["viewer", "operator", "designer", "admin"];

/** Its data is null while nobody is logged in. */
export function useSession() {
  return useQuery({ queryKey: SESSION, queryFn: () => ask(api.GET("/api/v1/login")), staleTime: 60_000 });
}

export function useCan(role: Role): boolean {
  const user = useSession().data;
  return !!user && ROLES.indexOf(user.role) >= ROLES.indexOf(role);
}
