import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { useCan } from "../api/session";
import { RowActions } from "../ui/actions";
import { nameColumn, textColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { SearchTable } from "../ui/SearchTable";
import { DeletedButton } from "./DeletedButton";
import { addressOf, serviceUsesQuery } from "./definitions";
import { usedByColumn } from "./UsedBy";
import { useDefinitionActions } from "./useDefinitionActions";

type Service = Schemas["Used"];

const originOf = ({ version, author }: Service) => (version ? `Version ${version}, by ${author}` : "Built in");
const COLUMNS: Column<Service>[] = [nameColumn<Service>(addressOf), textColumn("Origin", originOf, 220), usedByColumn];

export function ServicesPage() {
  const administers = useCan("admin");
  const { dialog, remove, versions } = useDefinitionActions("service");
  return (
    <Page
      title="Services"
      actions={<DeletedButton kind="service" needs="admin" />}
      about={<Prose text="What a step can do. Admins add their own, written in Python, with `towpath apply`." />}
    >
      <SearchTable
        noun="services"
        query={useQuery(serviceUsesQuery)}
        columns={COLUMNS}
        words={(row) => [row.description, originOf(row)]}
        hint="An admin can add one."
        actions={({ name, version }) =>
          version && <RowActions name={name} more={[versions(name), administers && remove(name)]} />
        }
      />
      {dialog}
    </Page>
  );
}
