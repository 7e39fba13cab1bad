import { Alert, Anchor, Group, Text, Title } from "@mantine/core";
import { IconAlertTriangle, IconInfoCircle } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { HealthOf, stepsInWords } from "../../deployments/Health";
import { useDeploymentOf } from "../../deployments/queries";
import { duration, reasonOf, When } from "../../ui/format";
import { StatusBadge } from "../../ui/status";
import { runsOf, stepIn } from "../address";
import { fileOf, startedBy, Tag } from "../RunTable";
import { RunActions } from "./RunActions";
import classes from "./run.module.css";
import { useElapsed } from "./useElapsed";

export function RunHeader({ run }: { run: Schemas["Run"] }) {
  const seconds = useElapsed(run);
  const deployment = useDeploymentOf(run);
  const transfer = useQuery({
    queryKey: ["monitor", "transfer", run.id],
    queryFn: () => ask(api.GET("/api/v1/runs/{id}/transfer", { params: { path: { id: run.id } } })),
    enabled: ["transfer", "delivery"].includes(run.trigger),
  }).data;
  return (
    <>
      <title>{`${run.workflow}: ${run.status} · Towpath`}</title>
      <Group justify="space-between" align="flex-start">
        <div>
          <Group gap="sm">
            <Title order={1}>{run.workflow}</Title>
            <Group role="status" aria-label="Status of the run">
              {deployment ? <HealthOf deployment={deployment} /> : <StatusBadge status={run.status} />}
            </Group>
            <Tag>{run.version == null ? "draft" : `version ${run.version}`}</Tag>
            {run.batch && <Tag>{fileOf(run) ?? ""}</Tag>}
            {run.dry_run && <Tag>dry run</Tag>}
            {run.late && <Tag>missed its deadline</Tag>}
          </Group>
          <Group gap="md" c="dimmed" fz="sm">
            <Text span inherit ff="monospace">
              {run.id}
            </Text>
            <span>{startedBy(run)}</span>
            <When time={run.created_at} />
            {seconds != null && <span>{`${run.finished_at ? "took" : "so far"} ${duration(seconds)}`}</span>}
            {run.parent && (
              <Related to={`/runs/${run.parent}`}>{run.trigger === "file" ? "Its collection" : "Calling run"}</Related>
            )}
            {transfer && <Related to={`/transfers/${transfer}`}>Its transfer</Related>}
            {run.retry_of && <Related to={`/runs/${run.retry_of}`}>Earlier attempt</Related>}
            <Related to={runsOf(run.workflow)}>All its runs</Related>
            {run.version != null && <Related to={`/workflows/${run.workflow}`}>Open workflow</Related>}
          </Group>
          {deployment && (
            <Text size="sm">
              {stepsInWords(deployment)}{" "}
              {["unhealthy", "restarting"].includes(deployment.health) && (
                <Related to={`/runs/${run.id}?tab=logs`}>See why in the log</Related>
              )}
            </Text>
          )}
        </div>
        <RunActions run={run} />
      </Group>
      <Trouble run={run} />
    </>
  );
}

function Related({ to, children }: { to: string; children: string }) {
  return (
    <Anchor component={Link} to={to} size="sm" underline="always">
      {children}
    </Anchor>
  );
}

/** A step's error shows at once, even while other steps keep the run going. */
function Trouble({ run }: { run: Schemas["Run"] }) {
  const failed = run.steps?.find((step) => step.status === "failed");
  const error = run.error ?? failed?.error;
  if (!error && !run.reason) return null;
  const grave = !!error && run.status !== "cancelled";
  return (
    <Alert color={grave ? "red" : "gray"} icon={grave ? <IconAlertTriangle /> : <IconInfoCircle />} py="sm">
      <Group justify="space-between" align="flex-start" wrap="nowrap">
        <Text size="sm" className={classes.message} tabIndex={0} flex={1}>
          {error ?? reasonOf(run)}
        </Text>
        {failed && <Related to={`${stepIn(run.id, failed.id)}&tab=logs`}>Show the step's log</Related>}
      </Group>
    </Alert>
  );
}
