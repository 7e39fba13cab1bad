import { IconLock, IconPencil, IconTable } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn, Quiet, textColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";
import { DeletedButton } from "./DeletedButton";
import { addressOf } from "./definitions";
import { ResourceDialog } from "./ResourceDialog";
import { usedByColumn } from "./UsedBy";
import { useDefinitionActions } from "./useDefinitionActions";

type Resource = Schemas["ResourceState"];

const COLUMNS: Column<Resource>[] = [
  nameColumn<Resource>(addressOf),
  textColumn("Interface", (row) => row.interface, 110),
  textColumn("Place", (row) => row.path),
  {
    title: "Access",
    width: 135,
    cell: ({ restricted, locked }) =>
      restricted ? (
        <StateBadge color="yellow" icon={IconLock}>
          Restricted
        </StateBadge>
      ) : (
        <Quiet>{locked?.length ? "–" : "Everyone"}</Quiet>
      ),
  },
  usedByColumn,
  timeColumn("Changed", (row) => row.updated_at),
];

export function ResourcesPage() {
  const navigate = useNavigate();
  const administers = useCan("admin");
  const { dialog, open, close, remove, versions } = useDefinitionActions("resource");
  const resources = useQuery({
    queryKey: ["library", "resources"],
    queryFn: () => ask(api.GET("/api/v1/library/resources")),
  });
  const edit = (name?: string) => open(<ResourceDialog name={name} onClose={close} />);
  return (
    <Page
      title="Resources"
      about="Named places that workflows read and write."
      actions={
        administers && (
          <>
            <DeletedButton kind="resource" needs="admin" />
            <NewButton noun="resource" onClick={() => edit()} />
          </>
        )
      }
    >
      <SearchTable
        noun="resources"
        query={resources}
        columns={COLUMNS}
        words={(row) => [row.description, row.interface, row.path]}
        hint="An admin names a file and its format once, and any workflow can then use it."
        actions={(row) => (
          <RowActions
            name={row.name}
            more={[
              { label: "Open", icon: IconTable, onClick: () => navigate(addressOf(row)) },
              administers && { label: "Edit", icon: IconPencil, onClick: () => edit(row.name) },
              versions(row.name),
              administers && remove(row.name),
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
