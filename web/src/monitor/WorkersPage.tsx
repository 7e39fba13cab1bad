import { Alert, Group, Progress, Stack, Text } from "@mantine/core";
import {
  IconAlertTriangle,
  IconCheck,
  IconHourglass,
  IconPlayerPause,
  IconPlayerPlay,
  IconPlayerStop,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { RowActions, useDialog } from "../ui/actions";
import { nameColumn, Quiet, textColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import { count } from "../ui/format";
import type { Column } from "../ui/Grid";
import { TextLink } from "../ui/links";
import { Page } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";

type Worker = Schemas["Worker"];

const SHOWN_STAGES = 5;
const STATES = {
  ready: { color: "teal", icon: IconCheck },
  draining: { color: "orange", icon: IconHourglass },
  drained: { color: "gray", icon: IconPlayerPause },
  stopping: { color: "gray", icon: IconPlayerStop },
  unavailable: { color: "red", icon: IconAlertTriangle },
} satisfies Record<Worker["state"], unknown>;

const clusterQuery = {
  queryKey: ["workers"],
  queryFn: () => ask(api.GET("/api/v1/workers")),
  refetchInterval: 2000,
};

function shareColumn(title: string, key: "cpu" | "memory"): Column<Worker> {
  return {
    title,
    width: 130,
    sortBy: (worker) => Math.round(100 * (worker[key] ?? 0)),
    cell: ({ name, [key]: share }) =>
      share == null ? (
        <Quiet>–</Quiet>
      ) : (
        <Group gap="xs" wrap="nowrap">
          <Progress w={56} value={100 * share} aria-label={`${title} of ${name}`} />
          {Math.round(100 * share)}%
        </Group>
      ),
  };
}

function Running({ worker: { running = [], stages = 0, problem } }: { worker: Worker }) {
  const shown = running.slice(0, SHOWN_STAGES);
  return (
    <Stack gap={0} miw={180}>
      {problem && (
        <Text size="sm">
          <Prose text={problem} />
        </Text>
      )}
      {shown.map(({ workflow, run, step }) => (
        <TextLink key={`${run} ${step}`} to={`/runs/${run}`}>
          {step ? `${workflow} / ${step}` : workflow}
        </TextLink>
      ))}
      {stages > shown.length && <Quiet>{count(stages - shown.length)} more</Quiet>}
      {!stages && !problem && <Quiet>Nothing</Quiet>}
    </Stack>
  );
}

const COLUMNS: Column<Worker>[] = [
  nameColumn(),
  {
    title: "State",
    width: 130,
    sortBy: ({ state }) => state,
    cell: ({ state }) => <StateBadge {...STATES[state]}>{state}</StateBadge>,
  },
  textColumn("Labels", ({ labels = [] }) => labels.join(", ")),
  textColumn("Cores", ({ cores }) => cores?.toString(), 80),
  shareColumn("CPU", "cpu"),
  shareColumn("Memory", "memory"),
  { title: "Running", sortBy: ({ stages = 0 }) => stages, cell: (worker) => <Running worker={worker} /> },
];

function DrainDialog({ worker: { name, drained_by }, onClose }: { worker: Worker; onClose: () => void }) {
  const path = { params: { path: { name } } };
  return (
    <FormDialog
      title={drained_by ? `Resume ${name}?` : `Drain ${name}?`}
      verb={drained_by ? "Resume it" : "Drain it"}
      onClose={onClose}
      action={async () => {
        if (drained_by) await ask(api.DELETE("/api/v1/workers/{name}/drain", path));
        else await ask(api.PUT("/api/v1/workers/{name}/drain", path));
      }}
    >
      <Text size="sm">
        {drained_by
          ? `It was drained by ${drained_by}, and will take work again.`
          : "It finishes its steps and takes no new ones. Its deployments move once another worker can take them."}
      </Text>
    </FormDialog>
  );
}

export function WorkersPage() {
  const { dialog, open, close } = useDialog();
  const canDrain = useCan("operator");
  const cluster = useQuery(clusterQuery).data;
  const workers = useQuery({ ...clusterQuery, select: (found) => found.workers });
  return (
    <Page
      title="Workers"
      about={
        cluster?.scheduler
          ? `The cluster at ${cluster.scheduler}. Steps that name no worker go to ${cluster.default_worker}.`
          : "Where steps run. To add machines, start the server with a scheduler."
      }
    >
      {cluster?.problem && (
        <Alert color="red" icon={<IconAlertTriangle />}>
          {cluster.problem}
        </Alert>
      )}
      <SearchTable
        noun="workers"
        query={workers}
        columns={COLUMNS}
        words={({ labels = [], running = [] }) => [...labels, ...running.map((each) => each.workflow)]}
        hint=""
        actions={(worker) => (
          <RowActions
            name={worker.name}
            main={
              canDrain &&
              worker.name !== "local" && {
                label: worker.drained_by ? "Resume" : "Drain",
                icon: worker.drained_by ? IconPlayerPlay : IconPlayerPause,
                onClick: () => open(<DrainDialog worker={worker} onClose={close} />),
              }
            }
          />
        )}
      />
      {dialog}
    </Page>
  );
}
