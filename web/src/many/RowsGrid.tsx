import { Button, Group, NativeSelect, Switch, Text, TextInput } from "@mantine/core";
import { IconPlus, IconSearch, IconTrash } from "@tabler/icons-react";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { useCan } from "../api/session";
import { LastRun } from "../library/workflowCells";
import { type Action, RowActions } from "../ui/actions";
import { count } from "../ui/format";
import { type Column, Grid } from "../ui/Grid";
import { Pager } from "../ui/Pager";
import { Empty } from "../ui/states";
import { type Member, Starts } from "./members";
import type { Row, Rows, Table } from "./useRows";

const PAGE = 25;
const NAME = { title: "instance", type: "string", required: true, default: "", description: "", choices: [] };

type Props = { table: Table; rows: Rows; actionsOf: (instance: Member) => (Action | false)[] };

export function RowsGrid({ table, rows, actionsOf }: Props) {
  const designs = useCan("designer");
  const [search, setSearch] = useState("");
  const [wantedPage, setPage] = useState(1);
  const stored = new Map<Row["key"], Table["rows"][number]>(table.rows.map((row) => [row.cells.instance ?? "", row]));
  const terms = search.toLowerCase().split(/\s+/);
  // By what is stored, so that a row does not vanish while it is being typed in.
  const found = rows.rows.filter(({ key }) => {
    const state = stored.get(key);
    const text = [...Object.values(state?.cells ?? {}), state?.last_run?.status].join(" ").toLowerCase();
    return !state || terms.every((term) => text.includes(term));
  });
  const pages = Math.ceil(found.length / PAGE);
  const page = Math.min(wantedPage, pages);
  const editing = (column: Schemas["InstanceColumn"]): Column<Row> => ({
    title: column.title,
    cell: (row) => (
      <Cell column={column} row={row} readOnly={!designs} onChange={(text) => rows.edit(row, column.title, text)} />
    ),
  });
  const showing = (title: string, Shown: typeof Starts, width: number): Column<Row> => ({
    title,
    width,
    cell({ key }) {
      const state = stored.get(key);
      return state && <Shown of={state} />;
    },
  });
  const enabled: Column<Row> = {
    title: "enabled",
    width: 1,
    cell: (row) => (
      <Switch
        aria-label={`enabled of ${nameOf(row)}`}
        disabled={!designs}
        checked={row.cells.enabled === "true"}
        onChange={({ target }) => rows.edit(row, "enabled", String(target.checked))}
      />
    ),
  };
  function add() {
    rows.add();
    setPage(Math.ceil((found.length + 1) / PAGE));
  }
  return (
    <>
      <Group justify="space-between">
        <TextInput
          type="search"
          aria-label="Search rows"
          placeholder="Search rows"
          leftSection={<IconSearch size={16} />}
          w={320}
          value={search}
          onChange={({ target }) => {
            setSearch(target.value);
            setPage(1);
          }}
        />
        <Group>
          <Text size="sm" c="dimmed" role="status">
            {count(found.length)} of {count(rows.rows.length)}
          </Text>
          {designs && (
            <Button variant="default" leftSection={<IconPlus size={16} />} onClick={add}>
              Add row
            </Button>
          )}
        </Group>
      </Group>
      {found.length === 0 ? (
        <Empty title={search ? `No rows match “${search}”` : "No rows yet"}>
          Each row becomes a workflow of its own.
        </Empty>
      ) : (
        <Grid
          label="Instances"
          rows={found.slice((page - 1) * PAGE, page * PAGE)}
          columns={[
            editing(NAME),
            enabled,
            ...table.columns.map(editing),
            showing("Its triggers", Starts, 230),
            showing("Last run", LastRun, 140),
          ]}
          rowKey={({ key }) => `${typeof key} ${key}`}
          actions={(row) => {
            const state = stored.get(row.key);
            const remove = { label: "Remove", icon: IconTrash, danger: true, onClick: () => rows.remove(row) };
            return <RowActions name={nameOf(row)} more={[...(state ? actionsOf(state) : []), designs && remove]} />;
          }}
        />
      )}
      <Pager pages={pages} page={page} onChange={setPage} />
    </>
  );
}

const nameOf = ({ key }: Row) => (typeof key === "number" ? `new row ${key}` : key);

type CellProps = { column: Schemas["InstanceColumn"]; row: Row; readOnly: boolean; onChange: (text: string) => void };

function Cell({ column, row, readOnly, onChange }: CellProps) {
  const value = row.cells[column.title] ?? "";
  // State and history are kept under the name, so a stored row keeps it.
  if (column === NAME && typeof row.key === "string")
    return (
      <Text size="sm" fw={600} style={{ whiteSpace: "nowrap" }}>
        {value}
      </Text>
    );
  const choices = column.type === "boolean" ? ["true", "false"] : column.choices;
  const shared = {
    size: "xs",
    miw: 110,
    value,
    title: column.description,
    "aria-label": `${column.title} of ${nameOf(row)}`,
    error: column.required && !value,
    onChange: ({ target }: { target: { value: string } }) => onChange(target.value),
  };
  if (choices.length === 0) return <TextInput {...shared} readOnly={readOnly} placeholder={column.default} />;
  const unset = { value: "", label: column.default && `(${column.default})` };
  return <NativeSelect {...shared} disabled={readOnly} data={[unset, ...new Set([...choices, value || []].flat())]} />;
}
