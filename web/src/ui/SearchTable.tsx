import { Button, Group, Text, TextInput } from "@mantine/core";
import { IconSearch } from "@tabler/icons-react";
import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useAddressText } from "./address";
import { count } from "./format";
import { type Column, Grid, type Order } from "./Grid";
import { Pager } from "./Pager";
import { Empty, Loaded } from "./states";

const PAGE = 50;
const collator = new Intl.Collator("en", { numeric: true });

type Props<Row> = {
  /** A plural, such as "workflows". */
  noun: string;
  query: UseQueryResult<Row[]>;
  columns: Column<Row>[];
  /** What a search looks through. */
  words?: (row: Row) => unknown[];
  rowKey?: (row: Row) => string;
  actions?: (row: Row) => ReactNode;
  /** What to do while there are none. */
  hint: ReactNode;
};

/** A table with search, sorting and pages. */
export function SearchTable<Row extends { name: string }>({ noun, query, words, hint, ...grid }: Props<Row>) {
  const [search, setSearch] = useAddressText("q");
  const [order, setOrder] = useState<Order>();
  const [wantedPage, setPage] = useState(1);
  const terms = search.toLowerCase().split(/\s+/);
  const found = (query.data ?? []).filter((row) => {
    const text = [row.name, ...(words?.(row) ?? [])].join(" ").toLowerCase();
    return terms.every((term) => text.includes(term));
  });
  const sortBy = grid.columns.find(({ title }) => title === order?.title)?.sortBy;
  if (sortBy) found.sort((a, b) => collator.compare(`${sortBy(a)}`, `${sortBy(b)}`) * (order?.descending ? -1 : 1));
  const pages = Math.ceil(found.length / PAGE);
  const page = Math.min(wantedPage, pages);
  return (
    <Loaded query={query}>
      {(all) =>
        all.length === 0 ? (
          <Empty title={`No ${noun} yet`}>{hint}</Empty>
        ) : (
          <>
            <Group justify="space-between">
              <TextInput
                type="search"
                aria-label={`Search ${noun}`}
                placeholder={`Search ${noun}`}
                leftSection={<IconSearch size={16} />}
                w={320}
                value={search}
                onChange={(event) => {
                  setSearch(event.target.value);
                  setPage(1);
                }}
              />
              <Text size="sm" c="dimmed" role="status">
                {count(found.length)} of {count(all.length)}
              </Text>
            </Group>
            {found.length ? (
              <Grid
                label={noun}
                rowKey={(row) => row.name}
                {...grid}
                rows={found.slice((page - 1) * PAGE, page * PAGE)}
                order={order}
                onOrder={setOrder}
              />
            ) : (
              <Empty
                title={`No ${noun} match “${search}”`}
                action={
                  <Button variant="default" onClick={() => setSearch("")}>
                    Clear the search
                  </Button>
                }
              />
            )}
            <Pager pages={pages} page={page} onChange={setPage} />
          </>
        )
      }
    </Loaded>
  );
}
