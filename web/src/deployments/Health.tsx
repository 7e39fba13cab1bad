import { Group, Text } from "@mantine/core";
import {
  IconAlertTriangle,
  IconHeartbeat,
  IconHistory,
  IconHourglass,
  IconPlayerStop,
  IconRefresh,
  IconX,
} from "@tabler/icons-react";
import { plural } from "../ui/format";
import { StateBadge } from "../ui/status";
import type { Deployment } from "./queries";

const HEALTHS = {
  starting: { color: "blue", icon: IconHourglass },
  healthy: { color: "teal", icon: IconHeartbeat },
  unhealthy: { color: "red", icon: IconAlertTriangle },
  restarting: { color: "orange", icon: IconRefresh },
  stopping: { color: "gray", icon: IconPlayerStop },
  down: { color: "red", icon: IconX },
} satisfies Record<Deployment["health"], unknown>;

export const stepsInWords = ({ steps }: Deployment) =>
  steps.map(({ id, health, restarts }) => `${id}: ${health}, ${plural(restarts, "restart")}`).join(" · ");

export function HealthOf({ deployment }: { deployment: Deployment }) {
  const { health, outdated, steps } = deployment;
  const restarts = steps.reduce((sum, step) => sum + step.restarts, 0);
  return (
    <Group gap={6} title={stepsInWords(deployment)}>
      <StateBadge {...HEALTHS[health]}>{health}</StateBadge>
      {outdated && (
        <StateBadge color="yellow" icon={IconHistory}>
          outdated
        </StateBadge>
      )}
      {restarts > 0 && (
        <Text size="xs" c="dimmed">
          {plural(restarts, "restart")}
        </Text>
      )}
    </Group>
  );
}
