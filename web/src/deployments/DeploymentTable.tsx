import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { HealthOf, stepsInWords } from "./Health";
import type { Deployment } from "./queries";
import { throughput } from "./TrafficPanel";

type Row = Deployment & { name: string };

const COLUMNS: Column<Row>[] = [
  { ...nameColumn<Row>(({ run }) => `/runs/${run}`), title: "Workflow" },
  { title: "Health", cell: (row) => <HealthOf deployment={row} /> },
  textColumn("Activity", (row) =>
    row.traffic ? `${row.traffic.address}: ${throughput(row.traffic)}` : stepsInWords(row),
  ),
  textColumn("Deployed by", (row) => row.deployed_by, 150),
  timeColumn("Since", (row) => row.since),
];

export function DeploymentTable({ deployments }: { deployments: Deployment[] }) {
  const rows = deployments.map((each) => ({ ...each, name: each.workflow }));
  return <Grid label="Deployed" rows={rows} columns={COLUMNS} rowKey={({ run }) => run} />;
}
