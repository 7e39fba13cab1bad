import { Anchor, Paper, SimpleGrid, Text, Title } from "@mantine/core";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { count } from "../../ui/format";
import { Empty, Loaded } from "../../ui/states";
import { isActive } from "../../ui/status";
import { RunTable } from "../RunTable";
import { exactly, Facts } from "./Facts";

const SUB_RUNS_SHOWN = 50;

export function Details({ run }: { run: Schemas["Run"] }) {
  const versions = Object.entries(run.uses ?? {}).map(([name, version]) => [name, version ?? "not installed"]);
  return (
    <SimpleGrid cols={{ base: 1, md: 2 }} spacing="sm">
      <Card
        title="Run"
        facts={{
          Trigger: run.trigger,
          "Started by": run.started_by,
          Priority: run.priority,
          Scheduled: exactly(run.scheduled_at),
          Created: exactly(run.created_at),
          Started: exactly(run.started_at),
          Ended: exactly(run.finished_at),
        }}
      />
      {run.batch && (
        <Card
          title="File"
          facts={{
            Name: run.batch.name,
            Bytes: count(run.batch.size),
            "Sequence number": run.batch.sequence,
            "SHA-256": run.batch.digest,
          }}
        />
      )}
      <Card title="Parameters" facts={run.params} />
      {Object.keys(run.refs ?? {}).length > 0 && <Card title="External references" facts={run.refs ?? {}} />}
      <Card title="Pinned versions" facts={Object.fromEntries(versions)} />
      <Card
        title="Published files"
        facts={Object.fromEntries(run.published?.map((path) => [path.split("/").at(-1), path]) ?? [])}
      />
    </SimpleGrid>
  );
}

function Card({ title, facts }: { title: string; facts: Record<string, unknown> }) {
  return (
    <Paper withBorder p="md">
      <Title order={2} mb="xs">
        {title}
      </Title>
      {Object.keys(facts).length ? (
        <Facts of={facts} />
      ) : (
        <Text size="sm" c="dimmed">
          None.
        </Text>
      )}
    </Paper>
  );
}

export function SubRuns({ run, label }: { run: Schemas["Run"]; label: string }) {
  const query = { parent: run.id, steps: false, limit: SUB_RUNS_SHOWN };
  const runs = useQuery({
    queryKey: ["monitor", "sub-runs", run.id, run.status],
    queryFn: () => ask(api.GET("/api/v1/runs", { params: { query } })),
    placeholderData: keepPreviousData,
    refetchInterval: isActive(run.status) && 1500,
  });
  return (
    <Loaded query={runs}>
      {(runs) => (
        <div>
          {runs.length ? <RunTable label={label} runs={runs} /> : <Empty title="None has started" />}
          {runs.length === SUB_RUNS_SHOWN && (
            <Anchor component={Link} to={`/runs?parent=${run.id}`} size="sm" display="block" mt="xs">
              Filter and page through all of them
            </Anchor>
          )}
        </div>
      )}
    </Loaded>
  );
}
