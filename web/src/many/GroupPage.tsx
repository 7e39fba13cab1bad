import { Button, Group } from "@mantine/core";
import { IconPencil } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { addressOf } from "../library/definitions";
import { useDefinitionActions } from "../library/useDefinitionActions";
import { useWorkflowActions } from "../library/useWorkflowActions";
import { LastRun } from "../library/workflowCells";
import { RowActions } from "../ui/actions";
import { nameColumn, textColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Pager } from "../ui/Pager";
import { Section } from "../ui/Section";
import { Loaded } from "../ui/states";
import { GroupDialog } from "./GroupDialog";
import { KIND_WORDS, type Member, REFRESH_MS, STATE_COLUMNS, Starts } from "./members";

const PAGE = 50;
const COLUMNS: Column<Member>[] = [
  nameColumn<Member>(addressOf),
  textColumn<Member>("Kind", (row) => KIND_WORDS[row.kind], 140),
  textColumn<Member>("After", (row) => row.after?.join(", ")),
  ...STATE_COLUMNS,
];

export function GroupPage() {
  const { name = "" } = useParams();
  const navigate = useNavigate();
  const designs = useCan("designer");
  const { dialog, open, close, remove, versions } = useDefinitionActions("group");
  const { start, stop, runs, pause } = useWorkflowActions({ open, close });
  const group = useQuery({
    queryKey: ["many", "group", name],
    queryFn: () => ask(api.GET("/api/v1/groups/{name}", { params: { path: { name } } })),
    refetchInterval: REFRESH_MS,
  });
  const [wantedPage, setPage] = useState(1);
  const pages = Math.ceil((group.data?.members.length ?? 0) / PAGE);
  const page = Math.min(wantedPage, pages);
  const actions = group.data && (
    <>
      {designs && (
        <Button
          leftSection={<IconPencil size={16} />}
          onClick={() => open(<GroupDialog name={name} onClose={close} />)}
        >
          Edit
        </Button>
      )}
      <RowActions
        name={name}
        main={start(group.data)}
        more={[
          group.data.deployments.length > 0 && stop(group.data),
          runs(group.data),
          pause(group.data),
          versions(name),
          designs && remove(name, () => navigate("/groups")),
        ]}
      />
    </>
  );
  return (
    <Page title={name} about={group.data?.description} actions={actions}>
      <Loaded query={group}>
        {(found) => (
          <>
            <Group gap={48} align="flex-start">
              <Section title="Triggers">
                <Starts of={found} />
              </Section>
              <Section title="Last run">
                <LastRun of={found} />
              </Section>
            </Group>
            <Section title="Members">
              <Grid
                label="Members"
                rows={found.members.slice((page - 1) * PAGE, page * PAGE)}
                columns={COLUMNS}
                rowKey={(row) => row.name}
                actions={(row) => {
                  const deploys = found.deployments.includes(row.name);
                  return (
                    <RowActions
                      name={row.name}
                      more={[start(row, deploys), deploys && stop(row), runs(row), pause(row)]}
                    />
                  );
                }}
              />
              <Pager pages={pages} page={page} onChange={setPage} />
            </Section>
          </>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
