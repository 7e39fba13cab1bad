import { Alert } from "@mantine/core";
import { IconHandStop } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { TextLink } from "../ui/links";

/** Triggers start nothing while a queue stands still, so the list of runs alone would not show it. */
export function QueueNote({ workflow }: { workflow: string }) {
  const { data } = useQuery({
    queryKey: ["monitor", "queue", workflow],
    queryFn: () =>
      ask(api.GET("/api/v1/workflows/{name}/batches", { params: { path: { name: workflow }, query: { limit: 1 } } })),
    refetchInterval: 5000,
  });
  if (!data?.stopped) return null;
  return (
    <Alert color="red" icon={<IconHandStop />} title="Its queue of files stands still">
      {data.stopped} <TextLink to={`/runs/${data.stopped_by}`}>Show the run</TextLink>
    </Alert>
  );
}
