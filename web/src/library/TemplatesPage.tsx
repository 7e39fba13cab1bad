import { IconPlus, IconTemplate } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import type { Schemas } from "../api/client";
import { useCan } from "../api/session";
import { RowActions } from "../ui/actions";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { DeletedButton } from "./DeletedButton";
import { addressOf, listQuery, useMayChangeOwned } from "./definitions";
import { useDefinitionActions } from "./useDefinitionActions";

type Template = Schemas["Listed"];

const COLUMNS: Column<Template>[] = [
  nameColumn<Template>(addressOf),
  textColumn("Owner", (row) => row.owner, 220),
  timeColumn("Changed", (row) => row.updated_at),
];

export function TemplatesPage() {
  const navigate = useNavigate();
  const designs = useCan("designer");
  const mayChange = useMayChangeOwned();
  const { dialog, remove, versions } = useDefinitionActions("template");
  return (
    <Page
      title="Templates"
      actions={<DeletedButton kind="template" needs="designer" />}
      about="Starting points for new workflows. Only its owner or an admin changes one."
    >
      <SearchTable
        noun="templates"
        query={useQuery(listQuery("template"))}
        columns={COLUMNS}
        words={(row) => [row.description, row.owner]}
        hint="A designer can open any workflow and save it as a template."
        actions={(row) => (
          <RowActions
            name={row.name}
            main={
              designs && {
                label: "Use",
                icon: IconPlus,
                onClick: () => navigate(`/lab?template=${encodeURIComponent(row.name)}`),
              }
            }
            more={[
              { label: "Open", icon: IconTemplate, onClick: () => navigate(addressOf(row)) },
              versions(row.name),
              mayChange(row.owner) && remove(row.name),
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
