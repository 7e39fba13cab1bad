import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { DeletedButton } from "../library/DeletedButton";
import { addressOf } from "../library/definitions";
import { useWorkflowActions } from "../library/useWorkflowActions";
import { NewButton, RowActions, useDialog } from "../ui/actions";
import { nameColumn, textColumn } from "../ui/cells";
import { count } from "../ui/format";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { GroupDialog } from "./GroupDialog";
import { KIND_WORDS, REFRESH_MS, STATE_COLUMNS } from "./members";
import { TableDialog } from "./TableDialog";

type Row = Schemas["GroupState"];

const COLUMNS: Column<Row>[] = [
  nameColumn<Row>(addressOf),
  textColumn<Row>("Kind", (row) => KIND_WORDS[row.kind], 140),
  {
    title: "Members",
    width: 130,
    sortBy: (row) => row.size,
    cell: ({ size, failing }) => (
      <>
        {count(size)}
        {failing > 0 && (
          <Text size="xs" c="var(--mantine-color-error)">
            {count(failing)} failing
          </Text>
        )}
      </>
    ),
  },
  ...STATE_COLUMNS,
];

export function GroupsPage() {
  const navigate = useNavigate();
  const { dialog, open, close } = useDialog();
  const { start, runs, pause } = useWorkflowActions({ open, close });
  const groups = useQuery({
    queryKey: ["many", "groups"],
    queryFn: () => ask(api.GET("/api/v1/groups")),
    refetchInterval: REFRESH_MS,
  });
  const creating = (kind: string) => ({
    onClose: close,
    onSaved: (name: string) => navigate(addressOf({ kind, name })),
  });
  const actions = (
    <>
      <DeletedButton kind="group" needs="designer" />
      <DeletedButton kind="instances" needs="designer" />
      <NewButton noun="instance table" onClick={() => open(<TableDialog {...creating("instances")} />)} />
      <NewButton noun="group" onClick={() => open(<GroupDialog {...creating("group")} />)} />
    </>
  );
  return (
    <Page
      title="Groups"
      about="Workflows that run together, and tables that multiply one workflow."
      actions={useCan("designer") && actions}
    >
      <SearchTable
        noun="groups"
        query={groups}
        columns={COLUMNS}
        rowKey={addressOf}
        words={(row) => [row.description, KIND_WORDS[row.kind], row.failing && "failing"]}
        hint="A group runs its members in order. An instance table gives one workflow a row of parameters for each copy."
        actions={(row) => (
          <RowActions name={row.name} main={row.can_run && start(row)} more={[runs(row), pause(row)]} />
        )}
      />
      {dialog}
    </Page>
  );
}
