import { Anchor, Group, Text } from "@mantine/core";
import {
  IconActivity,
  IconAlertTriangle,
  IconBolt,
  IconCalendarRepeat,
  IconHandClick,
  IconPlayerPause,
  IconPlayerPlay,
  IconPlayerStop,
  IconRocket,
  IconRoute,
  IconWindmill,
} from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Link, useNavigate } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { HealthOf } from "../deployments/Health";
import { type Deployment, latestOf, useDeployments } from "../deployments/queries";
import { StopDialog } from "../deployments/StopDialog";
import { RunDialog } from "../monitor/RunDialog";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn, Quiet, timeColumn } from "../ui/cells";
import { When } from "../ui/format";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge, StatusBadge } from "../ui/status";
import { AirflowDialog } from "./AirflowDialog";
import { ApplyButton } from "./ApplyButton";
import { BackfillDialog } from "./BackfillDialog";
import { DeletedButton } from "./DeletedButton";
import { addressOf, workflowStatesQuery } from "./definitions";
import { usedByColumn } from "./UsedBy";
import { useDefinitionActions } from "./useDefinitionActions";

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

const triggersOf = ({ triggers }: Workflow) =>
  [...new Set(triggers.map(({ note, source, subject }) => note ?? `${source} ${subject}`))].join(", ");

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
    cell: ({ last_run: run }) =>
      run ? (
        <Anchor component={Link} to={`/runs/${run.id}`} c="dimmed" size="xs">
          <Group gap={0} w={110}>
            <StatusBadge status={run.status} />
          </Group>
          <When time={run.created_at} />
        </Anchor>
      ) : (
        <Quiet>Never</Quiet>
      ),
  },
  { ...timeColumn<Workflow>("Next run", (row) => row.next_at), width: 130 },
  usedByColumn,
];

export function WorkflowsPage() {
  const navigate = useNavigate();
  const [operates, designs, administers] = [useCan("operator"), useCan("designer"), useCan("admin")];
  const { dialog, open, close, remove, versions } = useDefinitionActions("workflow");
  const deployments = useDeployments();
  const workflows = useQuery({
    ...workflowStatesQuery,
    select: (rows): Workflow[] =>
      rows.filter(isListed).map((row) => ({ ...row, deployment: latestOf(deployments, row.name) })),
    refetchInterval: REFRESH_MS,
  });
  const toggle = useMutation({
    mutationFn: ({ name, paused }: Workflow) =>
      ask(api.POST(`/api/v1/workflows/{name}/${paused ? "resume" : "pause"}`, { params: { path: { name } } })),
  });
  const start = ({ name, is_deployment: deploys }: Workflow) => ({
    label: deploys ? "Deploy" : "Run",
    icon: deploys ? IconRocket : IconPlayerPlay,
    onClick: () =>
      open(
        <RunDialog workflow={name} deploys={deploys} onClose={close} onStarted={({ id }) => navigate(`/runs/${id}`)} />,
      ),
  });
  const stop = ({ name }: Workflow) => ({
    label: "Stop",
    icon: IconPlayerStop,
    onClick: () => open(<StopDialog workflow={name} onClose={close} />),
  });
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
            main={operates && (row.deployment ? stop(row) : start(row))}
            more={[
              operates && !!row.deployment && start(row),
              { label: "Open", icon: IconRoute, onClick: () => navigate(addressOf(row)) },
              {
                label: "Runs",
                icon: IconActivity,
                onClick: () => navigate(`/runs?workflow=${encodeURIComponent(row.name)}`),
              },
              operates &&
                row.triggers.some(({ source }) => source === "cron") && {
                  label: "Backfill",
                  icon: IconCalendarRepeat,
                  onClick: () => open(<BackfillDialog workflow={row.name} onClose={close} />),
                },
              versions(row.name),
              {
                label: "Airflow",
                icon: IconWindmill,
                onClick: () => open(<AirflowDialog workflow={row.name} onClose={close} />),
              },
              operates &&
                (row.paused || row.triggers.length > 0) && {
                  label: row.paused ? "Resume" : "Pause",
                  icon: row.paused ? IconBolt : IconPlayerPause,
                  onClick: () => toggle.mutate(row),
                },
              !row.generated_from && (row.has_code ? administers : designs) && remove(row.name),
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
