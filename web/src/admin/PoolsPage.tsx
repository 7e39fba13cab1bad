import { Group, NumberInput, Progress } from "@mantine/core";
import { IconPencil } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { DefinitionDialog } from "../library/DefinitionDialog";
import { DeletedButton } from "../library/DeletedButton";
import { asText } from "../library/forms/schema";
import { useDefinitionActions } from "../library/useDefinitionActions";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn } from "../ui/cells";
import { count } from "../ui/format";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";

type Pool = Schemas["PoolUse"];

const REFRESH_MS = 2000;
const COLUMNS: Column<Pool>[] = [
  nameColumn(),
  {
    title: "Slots taken",
    width: 360,
    sortBy: ({ taken }) => taken,
    cell: ({ name, taken, slots }) => (
      <Group gap="sm" wrap="nowrap">
        <Progress w={180} value={Math.min(100, (100 * taken) / slots)} aria-label={`Use of ${name}`} />
        {count(taken)} of {count(slots)}
      </Group>
    ),
  },
  { title: "Steps waiting", width: 160, sortBy: ({ waiting }) => waiting, cell: ({ waiting }) => count(waiting) },
];

export function PoolsPage() {
  const { dialog, open, close, remove, versions } = useDefinitionActions("pool");
  const pools = useQuery({
    queryKey: ["admin", "pools"],
    queryFn: () => ask(api.GET("/api/v1/pools")),
    refetchInterval: REFRESH_MS,
  });
  const edit = (name?: string) =>
    open(
      <DefinitionDialog kind="pool" name={name} blank={{ slots: 1 }} onClose={close}>
        {(settings, onChange) => (
          <NumberInput
            label="Slots"
            description="How many of its steps may run at once."
            required
            hideControls
            min={1}
            allowDecimal={false}
            value={asText(settings.slots)}
            onChange={(slots) => onChange({ ...settings, slots })}
          />
        )}
      </DefinitionDialog>,
    );
  return (
    <Page
      title="Pools"
      about="Limits on how many steps run at once, across all workflows."
      actions={
        <>
          <DeletedButton kind="pool" needs="admin" />
          <NewButton noun="pool" onClick={() => edit()} />
        </>
      }
    >
      <SearchTable
        noun="pools"
        query={pools}
        columns={COLUMNS}
        hint="Make one to spare a system that takes only so much at once, and name it in a step's pool setting."
        actions={({ name }) => (
          <RowActions
            name={name}
            main={{ label: "Edit", icon: IconPencil, onClick: () => edit(name) }}
            more={[versions(name), remove(name)]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
