import { Text } from "@mantine/core";
import {
  IconAlertTriangle,
  IconBolt,
  IconHandClick,
  IconPlayerPause,
  IconPlayerStop,
  IconRocket,
  IconRoute,
  IconWindmill,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import type { Schemas } from "../api/client";
import { useCan } from "../api/session";
import { HealthOf } from "../deployments/Health";
import { type Deployment, latestOf, useDeployments } from "../deployments/queries";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";
import { AirflowDialog } from "./AirflowDialog";
import { ApplyButton } from "./ApplyButton";
import { DeletedButton } from "./DeletedButton";
import { addressOf, workflowStatesQuery } from "./definitions";
import { usedByColumn } from "./UsedBy";
import { useDefinitionActions } from "./useDefinitionActions";
import { useWorkflowActions } from "./useWorkflowActions";
import { LastRun, triggersOf } from "./workflowCells";

type Workflow = Schemas["WorkflowState"] & { deployment?: Deployment };

const REFRESH_MS = 5000;
const STATES = {
  Active: { color: "indigo", icon: IconBolt },
  Paused: { color: "yellow", icon: IconPlayerPause },
  Inactive: { color: "orange", icon: IconAlertTriangle },
  Deployed: { color: "teal", icon: IconRocket },
  Stopped: { color: "gray", icon: IconPlayerStop },
  Manual: { color: "gray", icon: IconHandClick },
};

function stateOf({ paused, triggers, is_deployment, deployment }: Workflow): keyof typeof STATES {
  if (deployment) return "Deployed";
  if (is_deployment) return "Stopped";
  if (paused) return "Paused";
  if (triggers.length === 0) return "Manual";
  return triggers.every(({ note }) => note) ? "Inactive" : "Active";
}

/** The rows of an instance table have a page of their own. */
const isListed = ({ name, generated_from: source }: Workflow) =>
  !source?.startsWith("instances/") || source === `instances/${name}`;

const COLUMNS: Column<Workflow>[] = [
  nameColumn<Workflow>(addressOf),
  {
    title: "State",
    width: "18%",
    sortBy: stateOf,
    cell: (row) => (
      <>
        {row.deployment ? (
          <HealthOf deployment={row.deployment} />
        ) : (
          <StateBadge {...STATES[stateOf(row)]}>{stateOf(row)}</StateBadge>
        )}
        <Text size="xs" c="dimmed" lineClamp={1} title={triggersOf(row)}>
          {triggersOf(row)}
        </Text>
      </>
    ),
  },
  {
    title: "Last run",
    width: 150,
    sortBy: ({ last_run }) => Date.parse(last_run?.created_at ?? "") || 0,
    cell: (row) => <LastRun of={row} />,
  },
  { ...timeColumn<Workflow>("Next run", (row) => row.next_at), width: 130 },
  usedByColumn,
];

export function WorkflowsPage() {
  const navigate = useNavigate();
  const [designs, administers] = [useCan("designer"), useCan("admin")];
  const { dialog, open, close, remove, versions } = useDefinitionActions("workflow");
  const deployments = useDeployments();
  const workflows = useQuery({
    ...workflowStatesQuery,
    select: (rows): Workflow[] =>
      rows.filter(isListed).map((row) => ({ ...row, deployment: latestOf(deployments, row.name) })),
    refetchInterval: REFRESH_MS,
  });
  const { start, stop, runs, backfill, pause } = useWorkflowActions({ open, close });
  return (
    <Page
      title="Workflows"
      about="What runs, when it last ran and when it runs next."
      actions={
        designs && (
          <>
            <DeletedButton kind="workflow" needs="designer" />
            <ApplyButton />
            <NewButton noun="workflow" onClick={() => navigate("/lab")} />
          </>
        )
      }
    >
      <SearchTable
        noun="workflows"
        query={workflows}
        columns={COLUMNS}
        words={(row) => [row.description, stateOf(row), row.last_run?.status, triggersOf(row)]}
        hint={designs ? "Draw the first one with New workflow, or start from a template." : "A designer can add one."}
        actions={(row) => (
          <RowActions
            name={row.name}
            main={row.deployment ? stop(row) : start(row, row.is_deployment)}
            more={[
              !!row.deployment && start(row, row.is_deployment),
              { label: "Open", icon: IconRoute, onClick: () => navigate(addressOf(row)) },
              runs(row),
              backfill(row),
              versions(row.name),
              {
                label: "Airflow",
                icon: IconWindmill,
                onClick: () => open(<AirflowDialog workflow={row.name} onClose={close} />),
              },
              (row.paused || row.triggers.length > 0) && pause(row),
              !row.generated_from && (row.has_code ? administers : designs) && remove(row.name),
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
