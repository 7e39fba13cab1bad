import { Group, Text } from "@mantine/core";
import { IconClock, IconQuestionMark, IconSend } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../../api/client";
import { pendingQuery } from "../../approvals/queries";
import { count, fileSize, plural, When } from "../../ui/format";
import { TextLink } from "../../ui/links";
import { STATUSES, StateBadge } from "../../ui/status";
import { LateBadge } from "./TransferTable";

export const HOP_STATUSES = {
  ...STATUSES,
  pending: { color: "gray", Icon: IconClock },
  sending: { color: "blue", Icon: IconSend },
  unknown: { color: "gray", Icon: IconQuestionMark },
};

export function HopProgress({
  hop: { status, since, rows, rejected, bytes, run },
  late,
}: {
  hop: Schemas["HopView"];
  late: boolean;
}) {
  const { color, Icon } = HOP_STATUSES[status];
  const asks = useQuery(pendingQuery).data?.some((approval) => approval.run === run);
  const amounts = [
    rows != null && plural(rows, "row"),
    !!rejected && `${count(rejected)} rejected`,
    bytes != null && fileSize(bytes),
  ].filter(Boolean);
  return (
    <>
      <Group gap={4}>
        <StateBadge color={color} icon={Icon}>
          {status}
        </StateBadge>
        {late && <LateBadge />}
      </Group>
      {amounts.length > 0 && <Text size="sm">{amounts.join(" · ")}</Text>}
      {since && (
        <Text size="xs" c="dimmed">
          {!["completed", "failed", "cancelled"].includes(status) && "since "}
          <When time={since} />
        </Text>
      )}
      {status === "unknown" && (
        <Text size="xs" c="dimmed">
          Only the consumer hears of this hop.
        </Text>
      )}
      {run && (
        <Text size="sm">
          <TextLink to={`/runs/${run}`}>{asks ? "Open its approval" : "Open its run"}</TextLink>
        </Text>
      )}
    </>
  );
}
