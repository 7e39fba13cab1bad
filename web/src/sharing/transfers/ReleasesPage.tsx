import { Button, Text } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useSearchParams } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { exactly } from "../../monitor/run/Facts";
import { saveContent } from "../../monitor/run/useDownload";
import { timeColumn } from "../../ui/cells";
import { count } from "../../ui/format";
import type { Column } from "../../ui/Grid";
import { TextLink } from "../../ui/links";
import { Page } from "../../ui/Page";
import { SearchTable } from "../../ui/SearchTable";
import { Empty } from "../../ui/states";
import { StatusBadge } from "../../ui/status";
import { transferAt } from "../address";

type Release = Schemas["Release"] & { name: string };

function withNote(text: string, note: string) {
  return (
    <>
      {text}
      <Text size="xs" c="dimmed">
        {note}
      </Text>
    </>
  );
}

/** From `NAME at TIME`. */
function approvedBy(approval: string) {
  const [, name = approval, time] = /^(.*) at (\S+)$/.exec(approval) ?? [];
  return <div key={approval}>{withNote(name, exactly(time) ?? "")}</div>;
}

const COLUMNS: Column<Release>[] = [
  { ...timeColumn<Release>("Released", (row) => row.released_at), width: 130 },
  {
    title: "Who",
    width: 140,
    sortBy: (row) => row.consumer,
    cell: ({ consumer, via, pulled_by }) =>
      withNote(consumer, pulled_by ? `pulled by ${pulled_by}` : via.length ? `via ${via.join(", ")}` : ""),
  },
  {
    title: "What",
    sortBy: (row) => row.offering,
    cell: ({ offering, rows, columns }) =>
      withNote(offering, `${count(rows)} rows of ${columns?.join(", ") ?? "all columns"}`),
  },
  { title: "Contract", sortBy: (row) => row.contract, cell: (row) => withNote(row.contract, row.purpose) },
  {
    title: "Versions",
    cell: ({ pin, versions }) =>
      withNote(
        `Pin ${pin}`,
        Object.entries(versions)
          .map((each) => each.join(" "))
          .join(", "),
      ),
  },
  { title: "Approved", width: 130, cell: ({ approvals }) => approvals.map(approvedBy) },
  {
    title: "Transfer",
    width: 160,
    cell: ({ status, transfer }) => (
      <>
        <StatusBadge status={status} />
        <Text size="xs" ff="monospace">
          <TextLink to={transferAt(transfer)}>{transfer}</TextLink>
        </Text>
      </>
    ),
  },
];

export function ReleasesPage() {
  const administers = useCan("admin");
  const contract = useSearchParams()[0].get("contract") ?? undefined;
  const params = { query: { contract } };
  const releases = useQuery({
    queryKey: ["sharing", "releases", contract],
    queryFn: async () =>
      (await ask(api.GET("/api/v1/releases", { params }))).map((each) => ({ ...each, name: each.transfer })).reverse(),
    enabled: administers,
  });
  const download = useMutation({
    mutationFn: async () => saveContent(await ask(api.GET("/api/v1/releases/csv", { params })), "releases.csv"),
  });
  return (
    <Page
      title="Who received what"
      about={`Each time that rows have left this provider${contract ? ` under ${contract}` : ""}, newest first.`}
      actions={
        !!releases.data?.length && (
          <Button
            leftSection={<IconDownload size={16} />}
            loading={download.isPending}
            onClick={() => download.mutate()}
          >
            Download CSV
          </Button>
        )
      }
    >
      {administers ? (
        <SearchTable
          noun="releases"
          query={releases}
          columns={COLUMNS}
          words={(row) => [row.consumer, row.contract, row.offering, row.via, row.purpose]}
          hint="Nothing has left this node as a provider."
        />
      ) : (
        <Empty title="This needs the role admin" />
      )}
    </Page>
  );
}
