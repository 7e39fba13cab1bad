import { Anchor, Group, Paper, Stack, Text, Title } from "@mantine/core";
import { IconBan, IconCheck, IconHourglass, IconX } from "@tabler/icons-react";
import { Link } from "react-router";
import { useCan } from "../api/session";
import { Facts } from "../monitor/run/Facts";
import { isPrivacyReport, PrivacyReport } from "../monitor/run/PrivacyReport";
import { plural, When } from "../ui/format";
import { StateBadge } from "../ui/status";
import { Decision } from "./Decision";
import type { Approval } from "./queries";
import { Sample } from "./Sample";

const STATES = {
  pending: { color: "violet", icon: IconHourglass },
  approved: { color: "teal", icon: IconCheck },
  declined: { color: "red", icon: IconX },
  lapsed: { color: "gray", icon: IconBan },
};

/** What is asked, the evidence, and the decision. */
export function ApprovalPanel({ approval }: { approval: Approval }) {
  const { workflow, step, status, rows, audience, approvers, message } = approval;
  const seesRows = useCan("designer");
  const reports = [...approval.reports.entries()];
  const plain = reports.filter(([, { attributes }]) => !isPrivacyReport(attributes));
  return (
    <Paper component="section" aria-label={`Approval of ${workflow} at ${step}`} withBorder p="md" flex="none">
      <Stack gap="md" style={{ overflowWrap: "anywhere" }}>
        <div>
          <Group gap="sm">
            <Title order={2}>
              {workflow} · {step}
            </Title>
            <StateBadge {...STATES[status]}>{status}</StateBadge>
          </Group>
          <Group gap="md" c="dimmed" fz="sm" style={{ rowGap: 0 }}>
            <span>
              Started by {approval.started_by}, asked <When time={approval.requested_at} />
            </span>
            {rows != null && <span>{plural(rows, "row")}</span>}
            {audience && <span>For {audience}</span>}
            {approvers && <span>Approvers: {approvers.join(", ")}</span>}
            <Anchor component={Link} to={`/runs/${approval.run}?tab=graph`} inherit underline="always">
              See the run's graph
            </Anchor>
          </Group>
        </div>
        {message && <Text style={{ whiteSpace: "pre-wrap" }}>{message}</Text>}
        {reports.map(
          ([index, { step, attributes }]) =>
            isPrivacyReport(attributes) && (
              <Stack key={index} gap={6}>
                <Title order={3} fz="sm">
                  Privacy report of {step}
                </Title>
                <PrivacyReport attributes={attributes} />
              </Stack>
            ),
        )}
        {plain.length > 0 && (
          <Group gap="xl" align="flex-start">
            {plain.map(([index, { step, attributes }]) => (
              <Stack key={index} gap={4}>
                <Title order={3} fz="sm">
                  Reported by {step}
                </Title>
                <Facts of={attributes} />
              </Stack>
            ))}
          </Group>
        )}
        {status === "pending" && seesRows && Boolean(rows) && <Sample approval={approval} />}
        <Decision approval={approval} />
      </Stack>
    </Paper>
  );
}
