import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "./client";
import { SESSION } from "./queries";

export type Role = Schemas["Role"];
export const ROLES: Role[] = ["viewer", "operator", "designer", "admin"];

type Session = Schemas["Identity"] & { hasEnded?: boolean };

/** Its data is null until somebody logs in. An ended session keeps its user, so that the page keeps its work. */
export function useSession() {
  return useQuery({
    queryKey: SESSION,
    queryFn: async ({ client }): Promise<Session | null> => {
      const user = await ask(api.GET("/api/v1/login"));
      const before = client.getQueryData<Session | null>(SESSION);
      return user ?? (before ? { ...before, hasEnded: true } : null);
    },
    staleTime: 60_000,
  });
}

export function useCan(role: Role): boolean {
  const user = useSession().data;
  return !!user && ROLES.indexOf(user.role) >= ROLES.indexOf(role);
}
