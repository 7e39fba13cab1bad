import { Paper, ScrollArea, SimpleGrid, Table, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { Quiet } from "../ui/cells";
import { SeriesChart } from "../ui/SeriesChart";
import { Loaded } from "../ui/states";

type Chart = Schemas["Chart"];

const HEIGHT = 260;
const numberIn = (cell: string | null | undefined) =>
  cell?.trim() && Number.isFinite(Number(cell)) ? Number(cell) : null;

/** `steps` are those that have made one so far. */
export function RunCharts({ run, steps }: { run: string; steps: string[] }) {
  const charts = useQuery({
    queryKey: ["charts", "run", run, steps],
    queryFn: () => ask(api.GET("/api/v1/runs/{id}/charts", { params: { path: { id: run } } })),
    // Each read is audited.
    staleTime: "static",
  });
  return <Loaded query={charts}>{(all) => <Charts charts={all} />}</Loaded>;
}

export function Charts({ charts }: { charts: Chart[] }) {
  return (
    <SimpleGrid cols={{ base: 1, md: Math.min(charts.length, 2) }}>
      {charts.map((chart) => (
        <Paper key={chart.step} withBorder p="md" miw={0}>
          {chart.type === "table" || !chart.rows.length ? <Cells chart={chart} /> : <Picture chart={chart} />}
        </Paper>
      ))}
    </SimpleGrid>
  );
}

function Picture({ chart: { type, title, columns, rows } }: { chart: Chart }) {
  return (
    <SeriesChart
      shape={type === "line" ? "line" : "bar"}
      title={title}
      height={HEIGHT}
      xTitle={columns[0] ?? ""}
      labels={rows.map(([label]) => label ?? "")}
      series={columns.slice(1).map((name, index) => ({ name, values: rows.map((row) => numberIn(row[index + 1])) }))}
    />
  );
}

function Cells({ chart: { title, columns, rows } }: { chart: Chart }) {
  return (
    <>
      <Text size="sm" fw={600}>
        {title}
      </Text>
      <ScrollArea.Autosize mah={HEIGHT} type="auto" viewportProps={{ tabIndex: 0 }}>
        <Table aria-label={title} stickyHeader striped data={{ head: columns, body: rows }} />
      </ScrollArea.Autosize>
      {!rows.length && <Quiet>There are no rows.</Quiet>}
    </>
  );
}
