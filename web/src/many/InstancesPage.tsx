import { Button, Group, Paper, ScrollArea, Stack, Text } from "@mantine/core";
import { IconDownload, IconSettings, IconUpload } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "react-router";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { LeaveGuard } from "../lab/guards";
import { addressOf } from "../library/definitions";
import { useDefinitionActions } from "../library/useDefinitionActions";
import { useWorkflowActions } from "../library/useWorkflowActions";
import { saveContent } from "../monitor/run/useDownload";
import { RowActions } from "../ui/actions";
import { TextLink } from "../ui/links";
import { Page } from "../ui/Page";
import { ErrorNote, Loaded } from "../ui/states";
import { ImportRowsDialog } from "./ImportRowsDialog";
import { REFRESH_MS } from "./members";
import { RowsGrid } from "./RowsGrid";
import { TableDialog } from "./TableDialog";
import { type Rows, type Table, useRows } from "./useRows";

/** Without it, Excel takes a file for the system's code page. */
const BYTE_ORDER_MARK = "\ufeff";

export function InstancesPage() {
  const { name = "" } = useParams();
  const table = useQuery({
    queryKey: ["many", "instances", name],
    queryFn: () => ask(api.GET("/api/v1/instances/{name}", { params: { path: { name } } })),
    refetchInterval: REFRESH_MS,
  });
  return <Loaded query={table}>{(found) => <Editor key={name} table={found} />}</Loaded>;
}

function Editor({ table }: { table: Table }) {
  const { name, workflow } = table;
  const navigate = useNavigate();
  const designs = useCan("designer");
  const rows = useRows(table);
  const { dialog, open, close, remove, versions } = useDefinitionActions("instances");
  const { start, stop, runs, pause } = useWorkflowActions({ open, close });
  const download = useMutation({
    mutationFn: () => ask(api.GET("/api/v1/instances/{name}/csv", { params: { path: { name } } })),
    onSuccess: (text) => saveContent(BYTE_ORDER_MARK + text, `${name}.csv`),
  });
  const button = { variant: "default", disabled: rows.isDirty };
  const actions = (
    <>
      <Button {...button} leftSection={<IconDownload size={16} />} onClick={() => download.mutate()}>
        Export CSV
      </Button>
      {designs && (
        <>
          <Button
            {...button}
            leftSection={<IconUpload size={16} />}
            onClick={() => open(<ImportRowsDialog name={name} onClose={close} />)}
          >
            Import CSV
          </Button>
          <Button
            {...button}
            leftSection={<IconSettings size={16} />}
            onClick={() => open(<TableDialog name={name} onClose={close} />)}
          >
            Settings
          </Button>
        </>
      )}
      <RowActions
        name={name}
        main={table.can_run && start(table)}
        more={[
          table.is_deployment && stop(table),
          runs(table),
          pause(table),
          versions(name),
          designs && remove(name, () => navigate("/groups")),
        ]}
      />
    </>
  );
  const about = (
    <>
      Instances of <TextLink to={addressOf({ kind: "workflow", name: workflow })}>{workflow}</TextLink>. An empty cell
      takes the default. {table.description}
    </>
  );
  return (
    <Page title={name} about={about} actions={actions}>
      <RowsGrid
        table={table}
        rows={rows}
        actionsOf={(each) => [
          start(each, table.is_deployment),
          table.is_deployment && stop(each),
          runs(each),
          pause(each),
        ]}
      />
      {rows.isDirty && <SaveBar rows={rows} />}
      <LeaveGuard dirty={rows.isDirty} ownPath={addressOf(table)} />
      {dialog}
    </Page>
  );
}

function SaveBar({ rows: { save, discard } }: { rows: Rows }) {
  return (
    <Paper withBorder shadow="md" p="sm" pos="sticky" bottom={12} style={{ zIndex: 3 }}>
      <Stack gap="xs">
        {save.error && (
          <ScrollArea.Autosize mah="30vh" viewportProps={{ tabIndex: 0 }}>
            <ErrorNote error={save.error} />
          </ScrollArea.Autosize>
        )}
        <Group justify="space-between">
          <Text size="sm">The changes take effect together when you save.</Text>
          <Group gap="xs">
            <Button variant="default" onClick={discard}>
              Discard
            </Button>
            <Button loading={save.isPending} onClick={() => save.mutate()}>
              Save
            </Button>
          </Group>
        </Group>
      </Stack>
    </Paper>
  );
}
