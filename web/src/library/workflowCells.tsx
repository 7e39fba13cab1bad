import { Anchor, Group } from "@mantine/core";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { Quiet } from "../ui/cells";
import { When } from "../ui/format";
import { StatusBadge } from "../ui/status";

type State = Schemas["WorkflowState"];

export function LastRun({ of: { last_run: run } }: { of: Pick<State, "last_run"> }) {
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

/** What starts it, or what keeps that from happening. */
export const triggersOf = ({ triggers }: Pick<State, "triggers">) =>
  [...new Set(triggers.map(({ note, source, subject }) => note ?? `${source} ${subject}`))].join(", ");
