import { Alert, Button, SegmentedControl } from "@mantine/core";
import { IconHandStop, IconPlayerPlay, IconRoute } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { listQuery } from "../library/definitions";
import { useAddress } from "../ui/address";
import { TextLink } from "../ui/links";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { isActive } from "../ui/status";
import { CollectedFiles, filesQuery } from "./CollectedFiles";
import { OlderPages } from "./OlderPages";
import { NoRuns } from "./OverviewPage";
import { RunDialog } from "./RunDialog";
import { filtersIn, RunFilters } from "./RunFilters";
import { RunGrid } from "./RunGrid";
import { RunTable } from "./RunTable";

const PAGE = 25;
const VIEWS = [
  { value: "runs", label: "Runs" },
  { value: "files", label: "Files" },
];

export function RunsPage() {
  const [address, change] = useAddress();
  const workflow = address.get("workflow");
  const names = useQuery(listQuery("workflow")).data?.map((each) => each.name) ?? [];
  const queue = useQuery({ ...filesQuery(workflow ?? ""), enabled: !!workflow }).data;
  const tab = address.get("tab") === "files" ? "files" : "runs";
  return (
    <Page
      title={workflow ? `Runs of ${workflow}` : "Runs"}
      about="Newest first."
      actions={workflow && names.includes(workflow) && <WorkflowActions workflow={workflow} />}
    >
      {/* Triggers start nothing while a queue stands still, so the list of runs alone would not show it. */}
      {queue?.stopped && (
        <Alert color="red" icon={<IconHandStop />} title="Its queue of files stands still">
          {queue.stopped} <TextLink to={`/runs/${queue.stopped_by}`}>Show the run</TextLink>
        </Alert>
      )}
      {workflow && (tab === "files" || !!queue?.files.length) && (
        <SegmentedControl
          aria-label="View"
          w="fit-content"
          data={VIEWS}
          value={tab}
          onChange={(next) => change({ tab: next === "files" ? next : null, before: null })}
        />
      )}
      {workflow && tab === "files" ? <CollectedFiles workflow={workflow} /> : <History workflows={names} />}
    </Page>
  );
}

function History({ workflows }: { workflows: string[] }) {
  const [address] = useAddress();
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
  const filtered = before || Object.values(filters).some(Boolean);
  return (
    <>
      <RunFilters workflows={workflows} />
      <Loaded query={runs}>
        {(found) => {
          const shown = found.slice(0, PAGE);
          if (!shown.length)
            return filtered ? <Empty title="No runs match">Change or clear the filters.</Empty> : <NoRuns />;
          return (
            <>
              {workflow && shown[0]?.steps?.length ? <RunGrid runs={shown} /> : null}
              <RunTable label="Runs" runs={shown} />
              <OlderPages next={found.length > PAGE ? shown.at(-1)?.id : undefined} />
            </>
          );
        }}
      </Loaded>
    </>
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
