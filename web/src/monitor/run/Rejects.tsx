import { Button, Table, Text } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../../api/client";
import { count } from "../../ui/format";
import { TextLink } from "../../ui/links";
import { Empty, Loaded } from "../../ui/states";
import classes from "./run.module.css";
import { useDownload } from "./useDownload";

export function Rejects({ run, step, total }: { run: string; step: string | null; total: number }) {
  const query: Record<string, string> = step ? { step } : {};
  const rejects = useQuery({
    queryKey: ["monitor", "rejects", run, step, total],
    queryFn: () => ask(api.GET("/api/v1/runs/{id}/first/rejects", { params: { path: { id: run }, query } })),
    // Each read is audited, so none happens unasked, and the rows leave memory with the tab.
    staleTime: "static",
    gcTime: 0,
  });
  const download = useDownload();
  return (
    <Loaded query={rejects}>
      {(rows) =>
        rows.length ? (
          <div className={classes.pane}>
            <div className={classes.toolbar}>
              <Text size="sm" c="dimmed" flex={1}>
                Showing {count(rows.length)} of {count(total)}. The audit trail records that you have seen them.
              </Text>
              <Text size="sm">
                <TextLink to={`/errors?${new URLSearchParams({ run, ...query })}`}>Correct and replay</TextLink>
              </Text>
              <Button
                size="xs"
                variant="default"
                leftSection={<IconDownload size={14} />}
                loading={download.isPending}
                onClick={() => download.mutate(`/api/v1/runs/${run}/rejects?${new URLSearchParams(query)}`)}
              >
                Download all
              </Button>
            </div>
            <RejectsTable rows={rows} />
          </div>
        ) : (
          <Empty title="This step has rejected no rows" />
        )
      }
    </Loaded>
  );
}

function RejectsTable({ rows }: { rows: Schemas["RejectedRow"][] }) {
  const columns = [...new Set(rows.flatMap(({ row }) => Object.keys(row)))];
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it.
    <section className={classes.scroller} tabIndex={0} aria-label="Rejected rows">
      <Table stickyHeader highlightOnHover horizontalSpacing="sm" style={{ whiteSpace: "nowrap" }}>
        <Table.Thead>
          <Table.Tr>
            {["Step", "Source", "Position", "Reason"].map((name) => (
              <Table.Th key={name}>{name}</Table.Th>
            ))}
            {columns.map((name) => (
              <Table.Th key={name} ff="monospace">
                {name}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {[...rows.entries()].map(([number, { step, source, position, column, reason, row }]) => (
            <Table.Tr key={number}>
              <Table.Td>{step}</Table.Td>
              <Table.Td title={source ?? ""}>{source?.split("/").at(-1)}</Table.Td>
              <Table.Td>{position}</Table.Td>
              <Table.Td>{column ? `${column}: ${reason}` : reason}</Table.Td>
              {columns.map((name) => (
                <Table.Td key={name} ff="monospace" bg={name === column ? "var(--mantine-color-red-light)" : undefined}>
                  {row[name] === null ? <i>null</i> : row[name]}
                </Table.Td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </section>
  );
}
