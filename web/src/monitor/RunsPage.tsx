import { Button, Group } from "@mantine/core";
import { IconChevronRight, IconChevronsLeft, IconPlayerPlay, IconRoute } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { useAddress } from "../ui/address";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { isActive } from "../ui/status";
import { NoRuns } from "./OverviewPage";
import { Queue } from "./Queue";
import { RunDialog } from "./RunDialog";
import { filtersIn, RunFilters } from "./RunFilters";
import { RunGrid } from "./RunGrid";
import { RunTable } from "./RunTable";

const PAGE = 25;

export function RunsPage() {
  const [address, change] = useAddress();
  const filters = filtersIn(address);
  const { workflow } = filters;
  const before = address.get("before") ?? undefined;
  const runs = useQuery({
    queryKey: ["monitor", "runs", filters, before],
    // One more than is shown tells whether there is a next page.
    queryFn: () =>
      ask(api.GET("/api/v1/runs", { params: { query: { ...filters, before, limit: PAGE + 1, steps: !!workflow } } })),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state: { data = [] } }) => {
      // Describing thousands of steps keeps the server from its work.
      if (data.reduce((sum, run) => sum + (run.steps?.length ?? 0), 0) > 2000) return 30_000;
      return data.some((run) => isActive(run.status)) ? 1500 : 5000;
    },
  });
  const workflows = useQuery({
    queryKey: ["monitor", "workflows"],
    queryFn: () => ask(api.GET("/api/v1/definitions/{kind}", { params: { path: { kind: "workflow" } } })),
  });
  const names = workflows.data?.map((each) => each.name) ?? [];
  const filtered = before || Object.values(filters).some(Boolean);
  return (
    <Page
      title={workflow ? `Runs of ${workflow}` : "Runs"}
      about="Newest first."
      actions={workflow && names.includes(workflow) && <WorkflowActions workflow={workflow} />}
    >
      {workflow && <Queue key={workflow} workflow={workflow} />}
      <RunFilters workflows={names} />
      <Loaded query={runs}>
        {(found) => {
          const shown = found.slice(0, PAGE);
          if (!shown.length)
            return filtered ? <Empty title="No runs match">Change or clear the filters.</Empty> : <NoRuns />;
          return (
            <>
              {workflow && shown[0]?.steps?.length ? <RunGrid runs={shown} /> : null}
              <RunTable label="Runs" runs={shown} />
              {(before || found.length > PAGE) && (
                <Group justify="flex-end" gap="xs">
                  <Button
                    variant="default"
                    disabled={!before}
                    leftSection={<IconChevronsLeft size={16} />}
                    onClick={() => change({ before: null })}
                  >
                    Newest
                  </Button>
                  <Button
                    variant="default"
                    disabled={found.length <= PAGE}
                    rightSection={<IconChevronRight size={16} />}
                    onClick={() => change({ before: shown.at(-1)?.id })}
                  >
                    Older
                  </Button>
                </Group>
              )}
            </>
          );
        }}
      </Loaded>
    </Page>
  );
}

function WorkflowActions({ workflow }: { workflow: string }) {
  const [asking, setAsking] = useState(false);
  const navigate = useNavigate();
  const canRun = useCan("operator");
  return (
    <>
      <Button component={Link} to={`/workflows/${workflow}`} variant="default" leftSection={<IconRoute size={16} />}>
        Open workflow
      </Button>
      {canRun && (
        <Button leftSection={<IconPlayerPlay size={16} />} onClick={() => setAsking(true)}>
          Run
        </Button>
      )}
      {asking && (
        <RunDialog
          workflow={workflow}
          onClose={() => setAsking(false)}
          onStarted={(run) => navigate(`/runs/${run.id}`)}
        />
      )}
    </>
  );
}
