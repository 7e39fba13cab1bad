/** What groups, tables and their members have in common: each is a workflow that can be run and paused. */

import { Text } from "@mantine/core";
import { IconPlayerPause } from "@tabler/icons-react";
import type { Schemas } from "../api/client";
import { LastRun, triggersOf } from "../library/workflowCells";
import type { Column } from "../ui/Grid";
import { StateBadge } from "../ui/status";

export type Member = Schemas["MemberState"];

export const REFRESH_MS = 5000;
export const KIND_WORDS = { workflow: "Workflow", group: "Group", instances: "Instance table" };

export function Starts({ of: member }: { of: Member }) {
  if (member.paused)
    return (
      <StateBadge color="yellow" icon={IconPlayerPause}>
        Paused
      </StateBadge>
    );
  const text = triggersOf(member);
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
