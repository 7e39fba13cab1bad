import { Alert, Button } from "@mantine/core";
import { IconAlertTriangle, IconCheck, IconCopy, IconHandStop, IconPlayerPlay } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { TextLink } from "../ui/links";
import { Section } from "../ui/Section";
import { StateBadge } from "../ui/status";

type File = Schemas["CollectedFile"];

const REFRESH_MS = 2000;
const FIRST_SHOWN = 5;
const MOST_SHOWN = 500;
const FATES = {
  committed: { color: "teal", icon: IconCheck },
  publishing: { color: "blue", icon: IconPlayerPlay },
  duplicate: { color: "orange", icon: IconCopy },
  set_aside: { color: "red", icon: IconAlertTriangle },
};
const COLUMNS: Column<File>[] = [
  nameColumn<File>(({ run }) => `/runs/${run}`),
  {
    title: "Fate",
    width: 160,
    cell: ({ status }) => <StateBadge {...FATES[status]}>{status.replace("_", " ")}</StateBadge>,
  },
  textColumn("Sequence number", ({ sequence }) => sequence?.toString(), 160),
  timeColumn("When", ({ at }) => at),
];

/** What became of the files that a workflow collects. Triggers start no run while its queue stands still. */
export function Queue({ workflow }: { workflow: string }) {
  const [limit, setLimit] = useState(FIRST_SHOWN);
  const { data } = useQuery({
    queryKey: ["monitor", "queue", workflow, limit],
    // One more than is shown tells whether there are older ones.
    queryFn: () =>
      ask(
        api.GET("/api/v1/workflows/{name}/batches", {
          params: { path: { name: workflow }, query: { limit: limit + 1 } },
        }),
      ),
    placeholderData: keepPreviousData,
    refetchInterval: REFRESH_MS,
  });
  if (!data) return null;
  return (
    <>
      {data.stopped && (
        <Alert color="red" icon={<IconHandStop />} title="Its queue of files stands still">
          {data.stopped} <TextLink to={`/runs/${data.stopped_by}`}>Show the run</TextLink>
        </Alert>
      )}
      {data.files.length > 0 && (
        <Section title="Latest files">
          <Grid label="Latest files" rows={data.files.slice(0, limit)} columns={COLUMNS} rowKey={({ run }) => run} />
          {data.files.length > limit && limit < MOST_SHOWN && (
            <Button variant="subtle" size="compact-sm" mx="auto" onClick={() => setLimit(limit * 10)}>
              Show older files
            </Button>
          )}
        </Section>
      )}
    </>
  );
}
