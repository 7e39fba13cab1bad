import { Button, CloseButton, Group, Input, Stack } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { type ComponentType, useContext } from "react";
import { type ControlProps, FormContext, useDraft } from "./control";
import { TextControl } from "./controls";
import { asText, asWritten, isMapping, keptInPlace, type Schema, takesNull, unlessEmpty, valuesOf } from "./schema";

type Row = { id: number; key: string; value: unknown };

let lastId = 0;
const newRow = (key = "", value?: unknown): Row => ({ id: ++lastId, key, value });

/** A half-filled row stays in, as a mistake. To drop it would undo, say, the masking of a column without a word. */
function toMapping(rows: Row[]) {
  const begun = rows.filter(({ key, value }) => key || value !== undefined);
  return unlessEmpty(Object.fromEntries(begun.map(({ key, value }) => [keptInPlace(key), value ?? null])));
}

function lackIn({ key, value }: Row, schema: Schema): string | undefined {
  if (!key) return value === undefined ? undefined : "An entry has no name. Give it one, or remove it.";
  const lacksValue = value === undefined || (value === null && !takesNull(valuesOf(schema)));
  return lacksValue ? `“${key}” has no value. Give it one, or remove the entry.` : undefined;
}

/** Such a value gets a line of its own, since it has columns too. */
const isNested = (value: unknown) => isMapping(value) || (Array.isArray(value) && value.some(Array.isArray));

type Props = ControlProps & { ValueControl: ComponentType<ControlProps> };

export function MappingControl({ label, schema, value, onChange, ValueControl }: Props) {
  const { readOnly } = useContext(FormContext);
  const entries = Object.entries(isMapping(value) ? value : {});
  const toRows = () => (entries.length ? entries.map(([key, each]) => newRow(asWritten(key), each)) : [newRow()]);
  const [rows, setRows] = useDraft(value, toRows, toMapping);
  const change = (next: Row[]) => {
    setRows(next);
    onChange(toMapping(next));
  };
  const edit = (row: Row, part: Partial<Row>) =>
    change(rows.map((each) => (each === row ? { ...row, ...part } : each)));
  const lack = rows.map((row) => lackIn(row, schema)).find(Boolean);
  const repeated = rows.find((row, index) => row.key && rows.findIndex(({ key }) => key === row.key) < index);
  return (
    <Stack gap={4} role="group" aria-label={label}>
      {rows.map((row, index) => (
        <Group key={row.id} gap={4} wrap={isNested(row.value) ? "wrap" : "nowrap"} align="flex-start">
          <div style={{ flex: 2, minWidth: 0 }}>
            <TextControl
              label={`${label} key ${index + 1}`}
              placeholder={schema.propertyNames?.format ?? "name"}
              schema={schema.propertyNames ?? {}}
              value={row.key}
              onChange={(key) => edit(row, { key: asText(key) })}
            />
          </div>
          <div style={isNested(row.value) ? { order: 1, width: "100%", paddingLeft: 12 } : { flex: 3, minWidth: 0 }}>
            <ValueControl
              label={`${label} value ${index + 1}`}
              schema={valuesOf(schema)}
              required
              value={row.value}
              onChange={(next) => edit(row, { value: next })}
            />
          </div>
          {!readOnly && (
            <CloseButton
              aria-label={`Remove entry ${index + 1}`}
              onClick={() => change(rows.filter((each) => each !== row))}
            />
          )}
        </Group>
      ))}
      {lack && <Input.Error>{lack}</Input.Error>}
      {repeated && <Input.Error>“{repeated.key}” is here twice. Only the last counts.</Input.Error>}
      {!readOnly && (
        <Button
          variant="subtle"
          size="compact-xs"
          w="fit-content"
          leftSection={<IconPlus size={12} />}
          onClick={() => setRows([...rows, newRow()])}
        >
          Add entry
        </Button>
      )}
    </Stack>
  );
}
