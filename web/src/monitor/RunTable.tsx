import { Anchor, Badge, Group, Paper, Table, Text } from "@mantine/core";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { duration, reasonOf, When } from "../ui/format";
import { StatusBadge } from "../ui/status";
import { runsOf } from "./address";
import { exactly } from "./run/Facts";

export function RunTable({ runs, label }: { runs: Schemas["Run"][]; label: string }) {
  return (
    <Paper withBorder style={{ overflowX: "auto" }}>
      <Table miw={900} highlightOnHover layout="fixed" horizontalSpacing="md" aria-label={label}>
        <Table.Thead>
          <Table.Tr>
            <Table.Th w={140}>Status</Table.Th>
            <Table.Th w={165}>Run</Table.Th>
            <Table.Th>Workflow</Table.Th>
            <Table.Th w={170}>Trigger</Table.Th>
            <Table.Th w={145}>Created</Table.Th>
            <Table.Th w={125} ta="right">
              Duration
            </Table.Th>
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {runs.map((run) => (
            <Row key={run.id} run={run} />
          ))}
        </Table.Tbody>
      </Table>
    </Paper>
  );
}

function Row({ run }: { run: Schemas["Run"] }) {
  const note = run.error ?? reasonOf(run) ?? fileOf(run);
  return (
    <Table.Tr>
      <Table.Td>
        <StatusBadge status={run.status} />
      </Table.Td>
      <Table.Td>
        <Anchor component={Link} to={`/runs/${run.id}`} ff="monospace" size="sm">
          {run.id}
        </Anchor>
      </Table.Td>
      <Table.Td>
        <Group gap="xs" wrap="nowrap">
          <Anchor component={Link} to={runsOf(run.workflow)} size="sm" fw={600} c="inherit" truncate>
            {run.workflow}
          </Anchor>
          {run.version == null && <Tag>draft</Tag>}
          {run.dry_run && <Tag>dry run</Tag>}
        </Group>
        {note && (
          <Text size="xs" c="dimmed" lineClamp={3} title={note} style={{ overflowWrap: "anywhere" }}>
            {note}
          </Text>
        )}
      </Table.Td>
      <Table.Td>
        <Text size="sm" truncate title={startedBy(run)}>
          {startedBy(run)}
        </Text>
        {run.trigger === "backfill" && (
          <Text size="xs" c="dimmed">
            {exactly(run.scheduled_at)}
          </Text>
        )}
      </Table.Td>
      <Table.Td>
        <When time={run.created_at} />
      </Table.Td>
      <Table.Td ta="right">{duration(run.seconds)}</Table.Td>
    </Table.Tr>
  );
}

export const fileOf = ({ batch }: Schemas["Run"]) =>
  batch && (batch.sequence == null ? batch.name : `${batch.name} · number ${batch.sequence}`);

export const startedBy = (run: Schemas["Run"]) => [run.trigger, run.started_by].filter(Boolean).join(" · ");

export function Tag({ children }: { children: string }) {
  return (
    <Badge variant="default" tt="none" fw={500} miw="max-content">
      {children}
    </Badge>
  );
}
