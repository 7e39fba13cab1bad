import { IconPencil } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { DeletedButton } from "../../library/DeletedButton";
import { addressOf } from "../../library/definitions";
import { usedByColumn } from "../../library/UsedBy";
import { useDefinitionActions } from "../../library/useDefinitionActions";
import { NewButton, RowActions } from "../../ui/actions";
import { nameColumn, textColumn } from "../../ui/cells";
import type { Column } from "../../ui/Grid";
import { Page } from "../../ui/Page";
import { SearchTable } from "../../ui/SearchTable";
import { OfferingDialog } from "./OfferingDialog";
import { PinBadge } from "./PinBadge";
import { SORTS } from "./sorts";

type Offering = Schemas["OfferingState"];

const COLUMNS: Column<Offering>[] = [
  nameColumn<Offering>(addressOf),
  textColumn("Sort", (row) => row.sort && SORTS[row.sort].label, 170),
  textColumn("Resource", (row) => row.resource),
  textColumn("Workflow", (row) => row.workflow),
  { title: "Pin", width: 150, sortBy: (row) => Number(row.behind), cell: (row) => row.sort && <PinBadge {...row} /> },
  usedByColumn,
];

export function OfferingsPage() {
  const administers = useCan("admin");
  const { dialog, open, close, remove, versions } = useDefinitionActions("offering");
  const offerings = useQuery({
    queryKey: ["sharing", "offerings"],
    queryFn: () => ask(api.GET("/api/v1/library/offerings")),
  });
  const edit = (name?: string) => open(<OfferingDialog name={name} onClose={close} />);
  return (
    <Page
      title="Offerings"
      about="What this node offers to its partners: data, or the processing of theirs."
      actions={
        administers && (
          <>
            <DeletedButton kind="offering" needs="admin" />
            <NewButton noun="offering" onClick={() => edit()} />
          </>
        )
      }
    >
      <SearchTable
        noun="offerings"
        query={offerings}
        columns={COLUMNS}
        words={(row) => [row.description, row.resource, row.workflow]}
        hint="An admin offers the result of a workflow. Nothing leaves until a contract for it is signed."
        actions={({ name }) => (
          <RowActions
            name={name}
            more={[
              administers && { label: "Edit", icon: IconPencil, onClick: () => edit(name) },
              versions(name),
              administers && remove(name),
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
