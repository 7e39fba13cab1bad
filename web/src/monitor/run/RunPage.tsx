import { Button, Select, Tabs } from "@mantine/core";
import { IconSearch } from "@tabler/icons-react";
import { queryOptions, usePrefetchQuery, useQuery } from "@tanstack/react-query";
import { lazy, Suspense, useEffect, useMemo, useState } from "react";
import { Link, useParams } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { ApprovalPanel } from "../../approvals/ApprovalPanel";
import { keyOf, useApprovalsOf } from "../../approvals/queries";
import { RunCharts } from "../../charts/Charts";
import { useDeploymentOf } from "../../deployments/queries";
import { TrafficPanel } from "../../deployments/TrafficPanel";
import { Unlock } from "../../encryption/Unlock";
import { useAddress } from "../../ui/address";
import { count } from "../../ui/format";
import { Page } from "../../ui/Page";
import { Section } from "../../ui/Section";
import { Empty, ErrorNote, Loaded, Loading } from "../../ui/states";
import { type LiveRun, useRun } from "../useRun";
import { Details, SubRuns } from "./Details";
import { LogView } from "./LogView";
import { isPrivacyReport, PrivacyReport } from "./PrivacyReport";
import { Rejects } from "./Rejects";
import { RunHeader } from "./RunHeader";
import classes from "./run.module.css";
import { StepPanel } from "./StepPanel";
import { Timeline } from "./Timeline";

const loadGraph = () => import("../../graph/RunGraph");
const RunGraph = lazy(async () => ({ default: (await loadGraph()).RunGraph }));

const graphOf = (id: string) =>
  queryOptions({
    queryKey: ["monitor", "graph", id],
    queryFn: () => ask(api.GET("/api/v1/runs/{id}/graph", { params: { path: { id } } })),
    staleTime: "static",
  });

export function RunPage() {
  const { id = "" } = useParams();
  const { run, logs, error } = useRun(id);
  const showsGraph = (useAddress()[0].get("tab") ?? "graph") === "graph";
  // The graph and the code that draws it travel alongside the run, and not after it.
  usePrefetchQuery(graphOf(id));
  useEffect(() => void (showsGraph && loadGraph()), [showsGraph]);
  if (run?.locked?.length)
    return (
      <div className={classes.page}>
        <RunHeader run={run} />
        <Unlock locked={run.locked} reason="Its steps, log and parameters show with a password." />
      </div>
    );
  if (run) return <RunView key={run.id} run={run} logs={logs} error={error} />;
  if (!error) return <Loading />;
  return (
    <Page title="Run">
      <Empty
        title="This run cannot be shown"
        action={
          <Button component={Link} to="/runs">
            See all runs
          </Button>
        }
      >
        {error.message}
      </Empty>
    </Page>
  );
}

function RunView({ run, logs, error }: LiveRun & { run: Schemas["Run"] }) {
  const [address, change] = useAddress();
  const graph = useQuery(graphOf(run.id));
  const names = useMemo(() => graph.data?.steps.map((step) => step.id), [graph.data]);
  const steps = useMemo(() => new Map(run.steps?.map((step) => [step.id, step])), [run]);
  const step = steps.get(address.get("step") ?? "");
  const selected = step?.id ?? null;
  const select = (step: string | null) => change({ step }, { replace: true });
  const rejected = [...steps.values()].reduce((sum, step) => sum + (step.rejected ?? 0), 0);
  const canSeeRows = useCan("designer");
  const approvals = useApprovalsOf(run);
  const assessed = [...steps.values()].filter(({ attributes }) => isPrivacyReport(attributes));
  const charted = [...steps.values()].filter(({ service, status }) => service === "chart" && status === "completed");
  const collects = !run.batch && !run.dry_run && [...steps.values()].some(({ service }) => service === "collect");
  // The page turns to a question once, and stays there after the decision.
  const [wasAsked, setAsked] = useState(false);
  if (!wasAsked && !step && approvals.some(({ status }) => status === "pending")) setAsked(true);
  const traffic = useDeploymentOf(run)?.traffic;
  const tabs = {
    ...(traffic && { traffic: "Traffic" }),
    graph: "Graph",
    timeline: "Timeline",
    logs: "Logs",
    ...(canSeeRows && charted.length > 0 && { charts: "Charts" }),
    ...(canSeeRows && rejected > 0 && { rejects: `Rejected rows (${count(rejected)})` }),
    ...((collects || graph.data?.steps.some((step) => step.calls)) && { calls: collects ? "Files" : "Sub-workflows" }),
    ...(assessed.length > 0 && { privacy: "Privacy report" }),
    ...(approvals.length > 0 && { approvals: "Approval" }),
    details: "Details",
  };
  const usual = traffic ? "traffic" : wasAsked ? "approvals" : "graph";
  const tab = Object.keys(tabs).find((name) => name === address.get("tab")) ?? usual;
  return (
    <div className={classes.page}>
      <RunHeader run={run} />
      <ErrorNote error={error} />
      <Tabs value={tab} onChange={(tab) => change({ tab })} className={classes.tabs}>
        <div className={classes.tabBar}>
          <Tabs.List flex={1}>
            {Object.entries(tabs).map(([name, label]) => (
              <Tabs.Tab key={name} value={name}>
                {label}
              </Tabs.Tab>
            ))}
          </Tabs.List>
          <Select
            aria-label="Step"
            placeholder="All steps"
            size="xs"
            w={240}
            leftSection={<IconSearch size={14} />}
            searchable
            clearable
            clearButtonProps={{ "aria-label": "Show all steps" }}
            limit={50}
            nothingFoundMessage="No such step"
            data={names}
            value={names ? selected : null}
            onChange={select}
          />
        </div>
        <Tabs.Panel value={tab} className={classes.body}>
          <div className={classes.panes}>
            {tab === "graph" && (
              <section className={classes.picture} aria-label="Graph">
                <Suspense fallback={<Loading />}>
                  <Loaded query={graph}>
                    {(graph) => <RunGraph graph={graph} steps={steps} selected={selected} onSelect={select} />}
                  </Loaded>
                </Suspense>
              </section>
            )}
            {tab === "traffic" && traffic && <TrafficPanel traffic={traffic} />}
            {tab === "timeline" && <Timeline run={run} selected={selected} onSelect={select} />}
            {["graph", "timeline", "logs"].includes(tab) && <LogView run={run} logs={logs} step={selected} />}
            {tab === "rejects" && <Rejects run={run.id} step={selected} total={step?.rejected ?? rejected} />}
            {tab === "charts" && <RunCharts run={run.id} steps={charted.map(({ id }) => id)} />}
            {tab === "calls" && <SubRuns run={run} label={collects ? "Files" : "Sub-workflows"} />}
            {tab === "privacy" &&
              assessed.map(({ id, attributes = {} }) => (
                <Section key={id} title={`Privacy report of ${id}`}>
                  <PrivacyReport attributes={attributes} />
                </Section>
              ))}
            {tab === "approvals" && approvals.map((each) => <ApprovalPanel key={keyOf(each)} approval={each} />)}
            {tab === "details" && <Details run={run} />}
          </div>
          {step && <StepPanel step={step} graph={graph.data} onSelect={select} />}
        </Tabs.Panel>
      </Tabs>
    </div>
  );
}
