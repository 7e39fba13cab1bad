import { Code, Group, Paper, SimpleGrid, Stack, Text } from "@mantine/core";
import { count } from "../ui/format";
import { type Column, Grid } from "../ui/Grid";
import { SeriesChart } from "../ui/SeriesChart";
import type { Traffic } from "./queries";

type Step = Traffic["steps"][number];

const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const inMilliseconds = (seconds: number | null) => (seconds === null ? null : Number((seconds * 1000).toPrecision(3)));
const latency = (seconds: number | null = null) => (seconds === null ? "–" : `${precise.format(seconds * 1000)} ms`);

export const throughput = ({ history }: Traffic) => `${count(Math.round(history.at(-1)?.per_second ?? 0))}/s`;

const COLUMNS: Column<Step>[] = [
  { title: "Step", cell: (step) => <b style={{ whiteSpace: "nowrap" }}>{step.id}</b> },
  { title: "Rows/s", cell: (step) => count(step.per_second) },
  { title: "Latency", cell: (step) => latency(step.latency) },
  { title: "Rows in", cell: (step) => count(step.rows_in) },
  { title: "Rows out", cell: (step) => count(step.rows_out) },
  { title: "Rejected", cell: (step) => count(step.rejected) },
  { title: "Errors", cell: (step) => count(step.errors) },
];

export function TrafficPanel({ traffic }: { traffic: Traffic }) {
  const { history } = traffic;
  const now = history.at(-1);
  const labels = history.map(({ at }) => new Date(at).toLocaleTimeString("en-GB"));
  const figures = {
    Throughput: throughput(traffic),
    Median: latency(now?.median),
    p99: latency(now?.p99),
    Pending: count(traffic.pending),
    Requests: count(traffic.requests),
    Errors: count(traffic.errors),
  };
  const rates = [
    { name: "All", values: history.map((each) => each.per_second) },
    { name: "Errors", values: history.map((each) => each.errors_per_second) },
  ];
  const latencies = [
    { name: "Median", values: history.map((each) => inMilliseconds(each.median)) },
    { name: "p99", values: history.map((each) => inMilliseconds(each.p99)) },
  ];
  return (
    <Stack component="section" aria-label="Traffic" tabIndex={0}>
      <Group gap="xs">
        <Code>{traffic.address}</Code>
        <Text size="sm" c="dimmed">
          {Object.entries(traffic.statuses)
            .map(([status, requests]) => `${status}: ${count(requests)}`)
            .join(" · ") || "Nothing has arrived yet."}
        </Text>
      </Group>
      <SimpleGrid cols={{ base: 2, xs: 3, md: 6 }} spacing="xs">
        {Object.entries(figures).map(([name, figure]) => (
          <Paper key={name} withBorder p="xs" role="group" aria-label={name}>
            <Text size="xs" c="dimmed">
              {name}
            </Text>
            <Text fw={600}>{figure}</Text>
          </Paper>
        ))}
      </SimpleGrid>
      <Grid label="Traffic by step" rows={traffic.steps} columns={COLUMNS} rowKey={({ id }) => id} />
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <SeriesChart title="Requests a second" xTitle="Time" labels={labels} series={rates} shape="line" />
        <SeriesChart title="Latency in ms" xTitle="Time" labels={labels} series={latencies} shape="line" />
      </SimpleGrid>
    </Stack>
  );
}
