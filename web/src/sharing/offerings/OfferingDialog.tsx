import { Input, SegmentedControl, Select } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { omit, pick } from "../../lab/document";
import { DefinitionDialog } from "../../library/DefinitionDialog";
import { listQuery } from "../../library/definitions";
import { SchemaForm } from "../../library/forms/SchemaForm";
import { asText, type Schema, type Settings, withSetting } from "../../library/forms/schema";
import { ColumnsField } from "./ColumnsField";
import { SORTS, type Sort, sortOf } from "./sorts";

const TYPED_COLUMNS: Schema = {
  type: "object",
  propertyNames: { format: "column" },
  additionalProperties: { enum: ["text", "integer", "number", "float", "boolean", "date", "datetime"] },
};
const SETTINGS: Record<string, Schema> = {
  max_age: { type: "string", description: "An older result is not released. Such as `2d`." },
  pseudonyms: {
    type: "array",
    items: { type: "string" },
    description: "The columns that are pseudonymised afresh for each contract.",
  },
  input: { ...TYPED_COLUMNS, description: "The columns that it needs, and their types." },
  output: { ...TYPED_COLUMNS, description: "The columns that it promises. A result that does not fit does not leave." },
  params: { type: "object", description: "Values for the workflow's parameters, which no contract can change." },
  linkable: { type: "boolean", default: false, description: "Whether every contract gets the same pseudonyms." },
};
const KEYS: Record<Sort, string[]> = {
  snapshot: ["params", "output", "linkable"],
  latest: ["max_age", "pseudonyms", "output", "linkable"],
  infrastructure: ["input", "output", "params", "linkable"],
};

/** Without the keys that the new sort would refuse. */
function asSort(offering: Settings, sort: Sort): Settings {
  const foreign = Object.keys(SETTINGS).filter((key) => !KEYS[sort].includes(key));
  const kept = omit(offering, ["latest", "infrastructure", "resource", ...foreign]);
  return sort === "snapshot" ? kept : { ...kept, [sort]: true };
}

export function OfferingDialog(props: { name?: string; onClose: () => void; onSaved?: (name: string) => void }) {
  return (
    <DefinitionDialog kind="offering" {...props}>
      {(value, onChange) => <OfferingFields value={value} onChange={onChange} />}
    </DefinitionDialog>
  );
}

function OfferingFields({ value, onChange }: { value: Settings; onChange: (value: Settings) => void }) {
  const sort = sortOf(value);
  const set = (key: string) => (next: unknown) => onChange(withSetting(value, key, next ?? undefined));
  return (
    <>
      <div>
        <SegmentedControl
          aria-label="Sort of offering"
          fullWidth
          data={Object.entries(SORTS).map(([value, { label }]) => ({ value, label }))}
          value={sort}
          onChange={(next) => onChange(asSort(value, next as Sort))}
        />
        <Input.Description mt={4}>
          {SORTS[sort].about} Every partner can read its name, description and column names.
        </Input.Description>
      </div>
      {sort === "snapshot" && (
        <Stored
          kind="resource"
          label="Resource"
          description="The source. It takes the place of the workflow's input."
          value={value.resource}
          onChange={set("resource")}
        />
      )}
      <Stored
        kind="workflow"
        label="Workflow"
        description={
          sort === "snapshot"
            ? "What prepares the rows. Without one, the source leaves as it is."
            : "Its current version is pinned."
        }
        value={value.workflow}
        onChange={set("workflow")}
      />
      <ColumnsField key={`${value.resource} ${value.workflow}`} offering={value} onChange={set("columns")} />
      <SchemaForm
        key={sort}
        schema={{ properties: pick(SETTINGS, KEYS[sort]) }}
        lookUps={false}
        columns={Array.isArray(value.columns) ? value.columns : []}
        value={pick(value, KEYS[sort])}
        onChange={(next) => onChange({ ...omit(value, KEYS[sort]), ...next })}
      />
    </>
  );
}

type StoredProps = {
  kind: string;
  label: string;
  description: string;
  value: unknown;
  onChange: (name: string | null) => void;
};

function Stored({ kind, value, ...props }: StoredProps) {
  const { data = [], error } = useQuery(listQuery(kind));
  return (
    <Select
      {...props}
      searchable
      clearable
      clearButtonProps={{ "aria-label": `Clear the ${kind}` }}
      nothingFoundMessage={`No such ${kind}`}
      error={error?.message}
      data={data.map(({ name }) => name)}
      value={asText(value) || null}
    />
  );
}
