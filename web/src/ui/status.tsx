import { Badge } from "@mantine/core";
import {
  type Icon,
  IconBan,
  IconCheck,
  IconClock,
  IconHourglass,
  IconPlayerPlay,
  IconPlayerSkipForward,
  IconX,
} from "@tabler/icons-react";
import type { Schemas } from "../api/client";

export type Status = Schemas["Run"]["status"];

/** Each status has a shape as well as a colour. */
export const STATUSES = {
  queued: { color: "gray", Icon: IconClock },
  running: { color: "blue", Icon: IconPlayerPlay },
  waiting: { color: "violet", Icon: IconHourglass },
  completed: { color: "teal", Icon: IconCheck },
  failed: { color: "red", Icon: IconX },
  cancelled: { color: "orange", Icon: IconBan },
  skipped: { color: "gray", Icon: IconPlayerSkipForward },
} satisfies Record<Status, unknown>;

export const isActive = (status: Status) => ["queued", "running", "waiting"].includes(status);

/** A state, told by its word and its shape as well as its colour. */
export function StateBadge({ color, icon: Shape, children }: { color: string; icon: Icon; children: string }) {
  return (
    <Badge
      color={color}
      variant="light"
      c="var(--mantine-color-text)"
      tt="capitalize"
      fw={600}
      miw="max-content"
      leftSection={<Shape size={13} stroke={3} color={`var(--mantine-color-${color}-text)`} />}
    >
      {children}
    </Badge>
  );
}

export function StatusBadge({ status }: { status: Status }) {
  const { color, Icon: icon } = STATUSES[status];
  return (
    <StateBadge color={color} icon={icon}>
      {status}
    </StateBadge>
  );
}
