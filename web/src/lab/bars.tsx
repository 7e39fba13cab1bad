/** The strips above and below the canvas. */
import { Anchor, Button, CloseButton, Group, Text, UnstyledButton } from "@mantine/core";
import { IconAlertTriangleFilled, IconDownload } from "@tabler/icons-react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { useCan } from "../api/session";
import { hasTickets } from "../api/tickets";
import { HealthOf } from "../deployments/Health";
import { useDeploymentOf } from "../deployments/queries";
import { Tag } from "../monitor/RunTable";
import { isPrivacyReport, privacyInOneLine } from "../monitor/run/PrivacyReport";
import { useDownload } from "../monitor/run/useDownload";
import { duration, plural, reasonOf } from "../ui/format";
import { Prose } from "../ui/Prose";
import { StatusBadge } from "../ui/status";
import { useLab } from "./context";
import { stepsOf } from "./document";

export function RunBar({ run, onClose }: { run: Schemas["Run"]; onClose: () => void }) {
  const outputs = useCan("designer") ? Object.entries(run.outputs ?? {}) : [];
  const assessed = run.steps?.filter(({ attributes }) => isPrivacyReport(attributes)) ?? [];
  const deployment = useDeploymentOf(run);
  const download = useDownload();
  return (
    <Group component="section" className="lab-run" aria-label="Run" gap="xs" px="sm" py={6} wrap="nowrap">
      <span role="status" style={{ display: "flex" }}>
        {deployment ? <HealthOf deployment={deployment} /> : <StatusBadge status={run.status} />}
      </span>
      {run.dry_run && <Tag>dry run</Tag>}
      <Text size="sm" flex={1} lineClamp={3}>
        {run.error ?? reasonOf(run) ?? duration(run.seconds)}
        {assessed.map(({ id, attributes }) => ` · ${id}: ${privacyInOneLine(attributes)}`)}
      </Text>
      {outputs.map(([step, file]) => (
        <Button
          key={step}
          component="a"
          download
          variant="default"
          size="compact-sm"
          leftSection={<IconDownload size={14} />}
          href={`/api/v1/runs/${run.id}/outputs/${encodeURIComponent(step)}`}
          onClick={(event) => {
            if (!hasTickets()) return;
            event.preventDefault();
            download.mutate(event.currentTarget.href);
          }}
        >
          {file}
        </Button>
      ))}
      <Anchor component={Link} size="sm" flex="none" to={`/runs/${run.id}`}>
        Open the run
      </Anchor>
      <CloseButton aria-label="Hide the run" onClick={onClose} />
    </Group>
  );
}

export function MistakeList() {
  const { draft, actions } = useLab();
  const { document, outline } = draft.outlined;
  // What is merely not filled in yet is said beside the Save button.
  const unfilled = [!document.name && "name", !stepsOf(document).length && "steps"];
  const mistakes = outline.mistakes.filter(({ field }) => !unfilled.includes(field));
  // One line either way, so that the canvas does not jump while someone types.
  if (!mistakes.length) return <p className="lab-mistakes">{outline.steps.length > 0 && "No mistakes found."}</p>;
  return (
    <details className="lab-mistakes">
      <summary>
        <b>{plural(mistakes.length, "mistake")}:</b> {mistakes[0]?.message.replaceAll("`", "")}
      </summary>
      {mistakes.map(({ field, message }) => {
        const [, index, rest] = /^steps\[(\d+)\](?:\.with)?(.*)/.exec(field) ?? [];
        const step = outline.steps[Number(index)];
        return (
          <UnstyledButton key={field + message} onClick={() => actions.select(step ? [step.id] : [])}>
            <IconAlertTriangleFilled size={14} color="var(--mantine-color-error)" />
            <Text span size="xs">
              <b>{step ? step.id + rest : field}</b> <Prose text={message} />
            </Text>
          </UnstyledButton>
        );
      })}
    </details>
  );
}
