import { Autocomplete, Button, Group } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useInfiniteQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { useAddressText } from "../ui/address";
import { textColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";

type Entry = Schemas["AuditEntry"];

const PAGE = 100;
const TYPING_MS = 200;
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });
const COLUMNS: Column<Entry>[] = [
  { title: "When", width: 260, cell: ({ at }) => <time dateTime={at}>{exact.format(new Date(at))}</time> },
  textColumn("Who", (entry) => entry.actor, 160),
  textColumn("Action", (entry) => entry.action, 140),
  textColumn("Subject", (entry) => entry.subject),
  textColumn("Detail", (entry) => entry.detail),
];

function useFilter(key: "actor" | "action" | "subject", label: string, placeholder: string) {
  const [value, onChange] = useAddressText(key);
  const [settled] = useDebouncedValue(value.trim(), TYPING_MS);
  return { key, wanted: settled || undefined, field: { label, placeholder, value, onChange } };
}

export function AuditPage() {
  const actor = useFilter("actor", "Who", "A user or token");
  const action = useFilter("action", "Action", "Such as download");
  const subject = useFilter("subject", "Subject", "Such as workflow/prepare");
  const filters = { actor: actor.wanted, action: action.wanted, subject: subject.wanted };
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
        {[actor, action, subject].map(({ key, field }) => (
          <Autocomplete
            key={key}
            {...field}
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
