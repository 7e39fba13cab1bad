import { useQuery } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { Quiet } from "../ui/cells";
import { When } from "../ui/format";
import { TextLink } from "../ui/links";
import { Page } from "../ui/Page";
import { Section } from "../ui/Section";
import { Empty, Loaded } from "../ui/states";
import { Charts } from "./Charts";

export function DashboardsPage() {
  return (
    <Page title="Dashboards" about="The charts of each workflow's latest completed run.">
      {useCan("designer") ? (
        <Dashboards />
      ) : (
        <Empty title="For designers only">Charts hold cell values, so they need the role designer.</Empty>
      )}
    </Page>
  );
}

function Dashboards() {
  const dashboards = useQuery({
    queryKey: ["charts", "dashboards"],
    queryFn: () => ask(api.GET("/api/v1/dashboards")),
  });
  if (dashboards.data?.length === 0)
    return <Empty title="No charts yet">Add a “chart” step to a workflow, and run it.</Empty>;
  return (
    <Loaded query={dashboards}>
      {(all) =>
        all.map(({ workflow, run, finished_at, charts = [], refusal }) => (
          <Section key={workflow} title={workflow}>
            <Quiet>
              From <TextLink to={`/runs/${run}`}>the run</TextLink> that ended <When time={finished_at} />.
            </Quiet>
            {refusal ? <Empty title="These charts cannot be shown">{refusal}</Empty> : <Charts charts={charts} />}
          </Section>
        ))
      }
    </Loaded>
  );
}
