import { Paper, Table, Text } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Quiet } from "./cells";
import { count } from "./format";

/** The first rows of a table, and how many there are. */
export function RowsTable({ preview, height = 480 }: { preview: Schemas["Preview"]; height?: number }) {
  const { columns, rows, total, sampled } = preview;
  const head = columns.map((column) => (
    <span key={column.name}>
      {column.name}{" "}
      <Text span size="xs" c="dimmed">
        {column.type}
      </Text>
    </span>
  ));
  const body = rows.map((row) => row.map((cell) => cell ?? NULL));
  return (
    <>
      <Paper withBorder mah={height} tabIndex={0} role="group" aria-label="First rows" style={{ overflow: "auto" }}>
        <Table stickyHeader striped horizontalSpacing="md" style={{ whiteSpace: "pre" }} data={{ head, body }} />
      </Paper>
      <Quiet>
        {count(rows.length)} of {sampled && "more than "}
        {count(total)} rows
      </Quiet>
    </>
  );
}

const NULL = (
  <Quiet>
    <i>null</i>
  </Quiet>
);
