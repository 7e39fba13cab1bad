import { Autocomplete, Button, Group } from "@mantine/core";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { useFilter } from "../ui/address";
import { textColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";

type Entry = Schemas["AuditEntry"];

const PAGE = 100;
const KEYS = ["actor", "action", "subject"] as const;
const HINTS = { actor: "A user or token", action: "Such as download", subject: "Such as workflow/prepare" };
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const COLUMNS: Column<Entry>[] = [
  { title: "When", width: 260, cell: ({ at }) => <time dateTime={at}>{exact.format(new Date(at))}</time> },
  textColumn("Who", (entry) => entry.actor, 160),
  textColumn("Action", (entry) => entry.action, 140),
  textColumn("Subject", (entry) => entry.subject),
  textColumn("Detail", (entry) => entry.detail),
];

export function AuditPage() {
  const fields = {
    actor: useFilter("actor", "Who"),
    action: useFilter("action", "Action"),
    subject: useFilter("subject", "Subject"),
  };
  const filters = Object.fromEntries(KEYS.map((key) => [key, fields[key].wanted || undefined]));
  const trail = useInfiniteQuery({
    queryKey: ["admin", "audit", filters],
    queryFn: ({ pageParam: before }) =>
      ask(api.GET("/api/v1/audit", { params: { query: { ...filters, before, limit: PAGE } } })),
    initialPageParam: undefined as number | undefined,
    getNextPageParam: (page) => page[PAGE - 1]?.id,
    placeholderData: keepPreviousData,
    select: ({ pages }) => pages.flat(),
  });
  return (
    <Page title="Audit trail" about="Every change, run, login and read of rows, newest first.">
      <Group gap="xs">
        {KEYS.map((key) => (
          <Autocomplete
            key={key}
            {...fields[key].field}
            placeholder={HINTS[key]}
            w={240}
            data={[...new Set(trail.data?.map((entry) => entry[key]))].sort()}
          />
        ))}
      </Group>
      <Loaded query={trail}>
        {(entries) =>
          entries.length ? (
            <Grid label="Audit trail" rows={entries} columns={COLUMNS} rowKey={({ id }) => id} />
          ) : (
            <Empty title="No entries match">Each filter must match in full.</Empty>
          )
        }
      </Loaded>
      {trail.hasNextPage && (
        <Button variant="default" mx="auto" loading={trail.isFetchingNextPage} onClick={() => trail.fetchNextPage()}>
          Show older entries
        </Button>
      )}
    </Page>
  );
}
