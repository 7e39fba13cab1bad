import { useQuery } from "@tanstack/react-query";
import { api, ask } from "../../api/client";
import { REFRESH_MS, type Transfer } from "../queries";

const PAUSE_MS = 50;

/** A transfer, kept current until it has ended. The server holds each request back until there is news. */
export function useTransfer(id: string) {
  return useQuery({
    queryKey: ["sharing", "transfer", id],
    queryFn: ({ client, queryKey, signal }): Promise<Transfer> => {
      const known = client.getQueryState<Transfer>(queryKey);
      // After an outage it asks without waiting, so that the error goes at once.
      const after = known?.error ? undefined : known?.data?.revision;
      return ask(api.GET("/api/v1/transfers/{id}", { params: { path: { id }, query: { after } }, signal }));
    },
    refetchInterval: ({ state }) => state.data?.status === "running" && (state.error ? REFRESH_MS : PAUSE_MS),
    gcTime: 0,
  });
}
