import { Anchor, Button, Group, Paper, SimpleGrid, Stack, Text, ThemeIcon, Title } from "@mantine/core";
import {
  type Icon,
  IconAlarm,
  IconCheck,
  IconContract,
  IconPlayerPlay,
  IconUserCheck,
  IconX,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { pendingQuery } from "../approvals/queries";
import { DeploymentTable } from "../deployments/DeploymentTable";
import { useDeployments } from "../deployments/queries";
import { useAwaiting } from "../sharing/queries";
import { count, When } from "../ui/format";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { runsOf } from "./address";
import { RunTable } from "./RunTable";

const REFRESH_MS = 2000;

export function OverviewPage() {
  const overview = useQuery({
    queryKey: ["monitor", "overview"],
    queryFn: async () => {
      const [state, latest] = await Promise.all([
        ask(api.GET("/api/v1/overview")),
        ask(api.GET("/api/v1/runs", { params: { query: { limit: 10, steps: false } } })),
      ]);
      return { ...state, latest };
    },
    refetchInterval: REFRESH_MS,
  });
  const deployments = useDeployments();
  return (
    <Page title="Overview" about="What is running, failing and late.">
      <Loaded query={overview}>
        {({ totals, active, failing, late, silent, latest }) => (
          <Stack gap="lg">
            <Tiles totals={totals} />
            {totals.failing > 0 && (
              <Section title="Failing" shown={failing.length} total={totals.failing}>
                <RunTable label="Failing" runs={failing} />
              </Section>
            )}
            {totals.late > 0 && (
              <Section title="Late" shown={late.length + silent.length} total={totals.late}>
                {late.length > 0 && <RunTable label="Late" runs={late} />}
                {silent.map((silence) => (
                  <SilenceNote key={silence.workflow} silence={silence} />
                ))}
              </Section>
            )}
            {deployments.length > 0 && (
              <Section title="Deployed">
                <DeploymentTable deployments={deployments} />
              </Section>
            )}
            {totals.active > 0 && (
              <Section title="Under way" shown={active.length} total={totals.active}>
                <RunTable label="Under way" runs={active} />
              </Section>
            )}
            <Section title="Latest runs">
              {latest.length ? <RunTable label="Latest runs" runs={latest} /> : <NoRuns />}
            </Section>
          </Stack>
        )}
      </Loaded>
    </Page>
  );
}

export function NoRuns() {
  return (
    <Empty
      title="Nothing has run yet"
      action={
        <Button component={Link} to="/workflows">
          Go to the workflows
        </Button>
      }
    >
      A run shows here as soon as a person or a trigger starts a workflow.
    </Empty>
  );
}

function Tiles({ totals }: { totals: Schemas["Totals"] }) {
  const capped = (value: number) => count(value) + (value < totals.limit ? "" : "+");
  const alarm = (value: number, color: string) => (value ? color : "gray");
  const { active, failing, late, completed, failed } = totals;
  const pending = useQuery(pendingQuery).data?.length ?? 0;
  const awaiting = useAwaiting();
  return (
    <SimpleGrid cols={{ base: 2, md: awaiting ? 6 : 5 }}>
      <Tile label="Under way" value={count(active)} icon={IconPlayerPlay} color={alarm(active, "blue")}>
        running, queued or waiting
      </Tile>
      <Tile label="Failing" value={count(failing)} icon={IconX} color={alarm(failing, "red")}>
        workflows that last failed
      </Tile>
      <Tile label="Late" value={count(late)} icon={IconAlarm} color={alarm(late, "orange")}>
        past a deadline, or silent
      </Tile>
      <Tile label="Approvals" value={count(pending)} icon={IconUserCheck} color={alarm(pending, "violet")}>
        <Anchor component={Link} to="/approvals" inherit underline="always">
          awaiting a decision
        </Anchor>
      </Tile>
      {awaiting > 0 && (
        <Tile label="Contracts" value={count(awaiting)} icon={IconContract} color="violet">
          <Anchor component={Link} to="/contracts" inherit underline="always">
            awaiting a signature
          </Anchor>
        </Tile>
      )}
      <Tile label="Completed" value={capped(completed)} icon={IconCheck} color={alarm(completed, "teal")}>
        {`in 24 hours, and ${capped(failed)} failed`}
      </Tile>
    </SimpleGrid>
  );
}

type TileProps = { label: string; value: string; icon: Icon; color: string; children: ReactNode };

function Tile({ label, value, icon: TileIcon, color, children }: TileProps) {
  return (
    <Paper withBorder p="md" role="group" aria-label={label}>
      <Group justify="space-between">
        <Text size="sm" fw={600}>
          {label}
        </Text>
        <ThemeIcon variant="light" color={color} radius="xl">
          <TileIcon size={17} />
        </ThemeIcon>
      </Group>
      <Text fz={32} fw={650} lh={1.2}>
        {value}
      </Text>
      <Text size="xs" c="dimmed">
        {children}
      </Text>
    </Paper>
  );
}

type SectionProps = { title: string; shown?: number; total?: number; children: ReactNode };

function Section({ title, shown = 0, total = 0, children }: SectionProps) {
  return (
    <Stack gap="xs">
      <Title order={2}>{title}</Title>
      {children}
      {total > shown && (
        <Text size="sm" c="dimmed">
          And {count(total - shown)} more.
        </Text>
      )}
    </Stack>
  );
}

function SilenceNote({ silence }: { silence: Schemas["Silence"] }) {
  return (
    <Paper withBorder px="md" py="xs" fz="sm">
      <Anchor component={Link} to={runsOf(silence.workflow)} size="sm" fw={600} underline="always">
        {silence.workflow}
      </Anchor>{" "}
      should start every {silence.expect_every}, but fell silent <When time={silence.since} />.
    </Paper>
  );
}
