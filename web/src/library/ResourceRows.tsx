import { Button, Paper, Table, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { Quiet } from "../ui/cells";
import { count } from "../ui/format";
import { Empty, ErrorNote } from "../ui/states";

/** Rows are read only on request, since they may be personal and each read is audited. */
export function ResourceRows({ name }: { name: string }) {
  // By name alone, a workflow of the same name would be previewed instead.
  const reader = { kind: "workflow", name, steps: [{ uses: "read", with: { resource: name } }] };
  const preview = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/previews", { body: { sources: [{ text: JSON.stringify(reader) }] } })),
    meta: { inline: true },
    gcTime: 0,
  });
  if (!preview.data)
    return (
      <>
        <ErrorNote error={preview.error} />
        <Empty
          title="See the first rows"
          action={
            <Button variant="default" loading={preview.isPending} onClick={() => preview.mutate()}>
              Preview rows
            </Button>
          }
        >
          Each preview is noted in the audit trail.
        </Empty>
      </>
    );
  const { columns, rows, total, sampled } = preview.data;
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
      <Paper withBorder mah={480} tabIndex={0} role="group" aria-label="First rows" style={{ overflow: "auto" }}>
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
