import { Alert, Anchor, CloseButton, Divider, Group, Stack, Text, Title } from "@mantine/core";
import type { Schemas } from "../../api/client";
import { count, duration, reasonOf } from "../../ui/format";
import { StatusBadge } from "../../ui/status";
import { exactly, Facts } from "./Facts";
import { isPrivacyReport, PrivacyReport } from "./PrivacyReport";
import classes from "./run.module.css";

type Props = {
  step: Schemas["StepRun"];
  graph: Schemas["RunGraph"] | undefined;
  onSelect: (step: string | null) => void;
};

const counted = (rows: number | null | undefined) => (rows == null ? null : count(rows));

export function StepPanel({ step, graph, onSelect }: Props) {
  const planned = graph?.steps.find((each) => each.id === step.id);
  const fused = graph?.steps.filter((each) => each.stage === planned?.stage && each !== planned) ?? [];
  const edges = graph?.edges ?? [];
  const before = edges.filter((edge) => edge.target === step.id).map((edge) => edge.source);
  const after = edges.filter((edge) => edge.source === step.id).map((edge) => edge.target);
  const ports = Object.entries(step.ports ?? {}).filter(([port]) => port);
  return (
    <Stack component="section" aria-label={`Step ${step.id}`} tabIndex={0} gap="sm" className={classes.panel}>
      <Group justify="space-between" align="flex-start" wrap="nowrap">
        <Title order={2}>{step.id}</Title>
        <CloseButton aria-label="Close the step" onClick={() => onSelect(null)} />
      </Group>
      <Group>
        <StatusBadge status={step.status} />
      </Group>
      <Note color="red" text={step.error} />
      <Note color="yellow" text={step.warning} />
      <Note color="gray" text={reasonOf(step)} />
      <Facts
        of={{
          Service: step.service,
          Calls: planned?.calls,
          "Rows in": counted(step.rows_in),
          "Rows out": counted(step.rows_out),
          ...Object.fromEntries(ports.map(([port, rows]) => [`To ${port}`, count(rows)])),
          Filtered: counted(step.filtered || null),
          Rejected: counted(step.rejected || null),
          Progress: step.progress == null ? null : `${Math.round(step.progress * 100)}%`,
          "Own time": duration(step.seconds),
          Attempts: step.attempts || null,
          Worker: step.worker === "local" ? null : step.worker,
          Started: exactly(step.started_at),
          Ended: exactly(step.finished_at),
          Reused: step.reused ? "from the earlier attempt" : null,
          "Fused with": fused.map((each) => each.id).join(", "),
        }}
      />
      {Object.keys(step.attributes ?? {}).length > 0 && (
        <>
          <Divider />
          <Text size="sm" fw={600}>
            Reported
          </Text>
          {isPrivacyReport(step.attributes) ? (
            <PrivacyReport attributes={step.attributes ?? {}} />
          ) : (
            <Facts of={step.attributes ?? {}} />
          )}
        </>
      )}
      <Neighbours title="Comes after" steps={before} onSelect={onSelect} />
      <Neighbours title="Leads to" steps={after} onSelect={onSelect} />
    </Stack>
  );
}

function Neighbours({ title, steps, onSelect }: { title: string; steps: string[] } & Pick<Props, "onSelect">) {
  if (!steps.length) return null;
  return (
    <Stack gap={4} align="flex-start">
      <Text size="sm" fw={600}>
        {title}
      </Text>
      {[...new Set(steps)].map((step) => (
        <Anchor key={step} component="button" size="sm" ta="left" onClick={() => onSelect(step)}>
          {step}
        </Anchor>
      ))}
    </Stack>
  );
}

function Note({ color, text }: { color: string; text: string | null | undefined }) {
  if (!text) return null;
  return (
    <Alert color={color} role="note" p="xs" flex="none" style={{ whiteSpace: "pre-wrap" }}>
      {text}
    </Alert>
  );
}
