import { Anchor, Button, Group, Text } from "@mantine/core";
import { IconAlarm } from "@tabler/icons-react";
import { useInfiniteQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, ask } from "../../api/client";
import { textColumn, timeColumn } from "../../ui/cells";
import { reasonOf } from "../../ui/format";
import { type Column, Grid } from "../../ui/Grid";
import { TextLink } from "../../ui/links";
import { Empty, Loaded } from "../../ui/states";
import { StateBadge, StatusBadge } from "../../ui/status";
import { contractAt, transferAt } from "../address";
import { inOneLine } from "../Chain";
import { REFRESH_MS, type Transfer } from "../queries";

const PAGE = 50;

export const lateHop = ({ status, hops }: Transfer) =>
  status === "running" ? hops.find((hop) => hop.late) : undefined;

export function LateBadge() {
  return (
    <StateBadge color="orange" icon={IconAlarm}>
      Late
    </StateBadge>
  );
}

const COLUMNS: Column<Transfer>[] = [
  {
    title: "Status",
    width: 140,
    cell: (row) => (
      <Group gap={4}>
        <StatusBadge status={row.status} />
        {lateHop(row) && <LateBadge />}
      </Group>
    ),
  },
  {
    title: "Transfer",
    width: 170,
    cell: ({ id }) => (
      <Anchor component={Link} to={transferAt(id)} ff="monospace" size="sm">
        {id}
      </Anchor>
    ),
  },
  {
    title: "Contract",
    width: "13%",
    cell: ({ contract }) => <TextLink to={contractAt(contract)}>{contract}</TextLink>,
  },
  {
    title: "Chain",
    cell: (row) => (
      <>
        {inOneLine(row.hops.map(({ name }) => name))}
        <Text size="xs" c="dimmed" lineClamp={2}>
          {row.error ?? (lateHop(row) ? `${lateHop(row)?.name} is late.` : reasonOf(row))}
        </Text>
      </>
    ),
  },
  textColumn("This node", (row) => row.roles.join(", "), 110),
  timeColumn("Ordered", (row) => row.created_at),
];

export function TransferTable({ contract }: { contract?: string }) {
  const transfers = useInfiniteQuery({
    queryKey: ["sharing", "transfers", contract],
    queryFn: ({ pageParam: before }) =>
      ask(api.GET("/api/v1/transfers", { params: { query: { contract, before, limit: PAGE } } })),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page[PAGE - 1]?.id,
    select: ({ pages }) => pages.flat(),
    refetchInterval: REFRESH_MS,
  });
  return (
    <Loaded query={transfers}>
      {(rows) =>
        rows.length ? (
          <>
            <Grid label="Transfers" rows={rows} columns={COLUMNS} rowKey={({ id }) => id} />
            {transfers.hasNextPage && (
              <Button
                variant="default"
                mx="auto"
                loading={transfers.isFetchingNextPage}
                onClick={() => transfers.fetchNextPage()}
              >
                Show older ones
              </Button>
            )}
          </>
        ) : (
          <Empty title="No transfers yet">
            One shows here when the consumer orders the data under a contract that is in force.
          </Empty>
        )
      }
    </Loaded>
  );
}
