import { useQuery } from "@tanstack/react-query";
import { nameColumn, Quiet, textColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { DesignedPage } from "./DesignedPage";
import { EntityDialog } from "./EntityDialog";
import { lineageAddress, lineageQuery, type Thing, workflowsOf } from "./lineage";

const loadsOf = ({ loads = [] }: Thing) =>
  loads.map(({ name, disabled }) => (disabled ? `${name} (disabled)` : name)).join(", ");

function whyNowhere({ withheld, loads = [] }: Thing) {
  if (withheld || loads.some(({ hidden }) => hidden)) return "Encrypted";
  return loads.length ? "No workflow" : "–";
}

const COLUMNS: Column<Thing>[] = [
  nameColumn<Thing>(lineageAddress),
  textColumn("Database", (row) => row.database, 150),
  textColumn("Loads", loadsOf, 200),
  {
    title: "Runs in",
    width: "22%",
    sortBy: (row) => workflowsOf(row).join(),
    cell: (row) => workflowsOf(row).join(", ") || <Quiet>{whyNowhere(row)}</Quiet>,
  },
];

const entitiesAmong = (things: Thing[]) => things.filter(({ kind }) => kind === "entity");

export function EntitiesPage() {
  return (
    <DesignedPage
      kind="entity"
      title="Entities"
      about="The tables of a warehouse, and the loads that fill them."
      hint="Describe a table and its load. Workflows are generated from what the loads read."
      query={useQuery({ ...lineageQuery, select: entitiesAmong })}
      columns={COLUMNS}
      words={(row) => [row.description, row.database, loadsOf(row), ...workflowsOf(row)]}
      Dialog={EntityDialog}
    />
  );
}
