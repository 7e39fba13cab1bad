/** What groups, tables and their members have in common: each is a workflow that can be run and paused. */
import { Anchor, Group, Text } from "@mantine/core";
import {
  IconActivity,
  IconBolt,
  IconPlayerPause,
  IconPlayerPlay,
  IconPlayerStop,
  IconRocket,
} from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, useNavigate } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { StopDialog } from "../deployments/StopDialog";
import { RunDialog } from "../monitor/RunDialog";
import type { Action } from "../ui/actions";
import { Quiet } from "../ui/cells";
import { When } from "../ui/format";
import type { Column } from "../ui/Grid";
import { StateBadge, StatusBadge } from "../ui/status";

export type Member = Schemas["MemberState"];

export const REFRESH_MS = 5000;
export const KIND_WORDS = { workflow: "Workflow", group: "Group", instances: "Instance table" };

export function LastRun({ of: { last_run: run } }: { of: Member }) {
  if (!run) return <Quiet>Never</Quiet>;
  return (
    <Anchor component={Link} to={`/runs/${run.id}`} c="dimmed" size="xs">
      <Group gap={0} w={110}>
        <StatusBadge status={run.status} />
      </Group>
      <When time={run.created_at} />
    </Anchor>
  );
}

export function Starts({ of: { paused, triggers } }: { of: Member }) {
  if (paused)
    return (
      <StateBadge color="yellow" icon={IconPlayerPause}>
        Paused
      </StateBadge>
    );
  const text = [...new Set(triggers.map(({ note, source, subject }) => note ?? `${source} ${subject}`))].join(", ");
  return (
    <Text size="sm" c={text ? undefined : "dimmed"} lineClamp={2} miw={100} title={text}>
      {text || "No trigger"}
    </Text>
  );
}

export const STATE_COLUMNS: Column<Member>[] = [
  { title: "Triggers", cell: (row) => <Starts of={row} /> },
  { title: "Last run", width: 150, sortBy: (row) => row.last_run?.status ?? "", cell: (row) => <LastRun of={row} /> },
];

export function useMemberActions({ open, close }: { open: (dialog: ReactNode) => void; close: () => void }) {
  const navigate = useNavigate();
  const operates = useCan("operator");
  const toggle = useMutation({
    mutationFn: ({ name, paused }: Member) =>
      ask(api.POST(`/api/v1/workflows/{name}/${paused ? "resume" : "pause"}`, { params: { path: { name } } })),
  });
  const start = ({ name }: Member, deploys = false): Action | false =>
    operates && {
      label: deploys ? "Deploy" : "Run",
      icon: deploys ? IconRocket : IconPlayerPlay,
      onClick: () =>
        open(
          <RunDialog
            workflow={name}
            deploys={deploys}
            onClose={close}
            onStarted={({ id }) => navigate(`/runs/${id}`)}
          />,
        ),
    };
  const others = (member: Member & { can_run?: boolean }): (Action | false)[] => [
    member.can_run !== false && {
      label: "Runs",
      icon: IconActivity,
      onClick: () => navigate(`/runs?workflow=${encodeURIComponent(member.name)}`),
    },
    operates && {
      label: member.paused ? "Resume" : "Pause",
      icon: member.paused ? IconBolt : IconPlayerPause,
      onClick: () => toggle.mutate(member),
    },
  ];
  const stop = ({ name }: Member): Action | false =>
    operates && {
      label: "Stop",
      icon: IconPlayerStop,
      onClick: () => open(<StopDialog workflow={name} onClose={close} />),
    };
  return { start, stop, others };
}
