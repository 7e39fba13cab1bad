import { Paper, Table, UnstyledButton } from "@mantine/core";
import { IconArrowDown, IconArrowUp } from "@tabler/icons-react";
import type { ReactNode } from "react";

export type Column<Row> = {
  title: string;
  cell: (row: Row) => ReactNode;
  sortBy?: (row: Row) => string | number;
  width?: number | string;
};
export type Order = { title: string; descending: boolean };

type Props<Row> = {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  rowKey: (row: Row) => string | number;
  actions?: (row: Row) => ReactNode;
  order?: Order;
  onOrder?: (order: Order) => void;
};

/** The look of every table. */
export function Grid<Row>({ label, rows, columns, rowKey, actions, order, onOrder }: Props<Row>) {
  return (
    <Paper withBorder style={{ overflowX: "auto" }} tabIndex={0}>
      <Table aria-label={label} highlightOnHover verticalSpacing="xs" horizontalSpacing="md">
        <Table.Thead>
          <Table.Tr>
            {columns.map(({ title, width, sortBy }) => {
              const sorted = order?.title === title;
              const Arrow = order?.descending ? IconArrowDown : IconArrowUp;
              const direction = order?.descending ? "descending" : "ascending";
              return (
                <Table.Th
                  key={title}
                  w={width}
                  miw={{ base: 140, sm: 0 }}
                  c="dimmed"
                  fz="xs"
                  aria-sort={sorted ? direction : undefined}
                >
                  {sortBy && onOrder ? (
                    <UnstyledButton
                      fz="xs"
                      fw={700}
                      onClick={() => onOrder({ title, descending: sorted && !order.descending })}
                    >
                      {title} {sorted && <Arrow size={11} />}
                    </UnstyledButton>
                  ) : (
                    title
                  )}
                </Table.Th>
              );
            })}
            {actions && <Table.Th w={1} aria-label="Actions" />}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.map((row) => (
            <Table.Tr key={rowKey(row)}>
              {columns.map(({ title, cell }) => (
                <Table.Td key={title} style={{ overflowWrap: "anywhere" }}>
                  {cell(row)}
                </Table.Td>
              ))}
              {actions && <Table.Td>{actions(row)}</Table.Td>}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Paper>
  );
}
