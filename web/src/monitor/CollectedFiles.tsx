import { IconAlertTriangle, IconCheck, IconCopy, IconPlayerPlay } from "@tabler/icons-react";
import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { useAddress } from "../ui/address";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { Loaded } from "../ui/states";
import { StateBadge } from "../ui/status";
import { OlderPages } from "./OlderPages";

type File = Schemas["CollectedFile"];

const REFRESH_MS = 2000;
const PAGE = 25;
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

/** One more than is shown tells whether there is a next page. */
export const filesQuery = (name: string, before?: string) =>
  queryOptions({
    queryKey: ["monitor", "files", name, before],
    queryFn: () =>
      ask(
        api.GET("/api/v1/workflows/{name}/batches", { params: { path: { name }, query: { before, limit: PAGE + 1 } } }),
      ),
    refetchInterval: REFRESH_MS,
  });

/** What became of each file that a workflow has collected. */
export function CollectedFiles({ workflow }: { workflow: string }) {
  const before = useAddress()[0].get("before") ?? undefined;
  return (
    <Loaded query={useQuery(filesQuery(workflow, before))}>
      {({ files }) => (
        <>
          <Grid label="Files" rows={files.slice(0, PAGE)} columns={COLUMNS} rowKey={({ run }) => run} />
          <OlderPages next={files.length > PAGE ? files[PAGE - 1]?.run : undefined} />
        </>
      )}
    </Loaded>
  );
}
