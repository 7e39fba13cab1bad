import { Autocomplete, type OptionsFilter, Select, TagsInput, Textarea, TextInput } from "@mantine/core";
import { useContext } from "react";
import { type ControlProps, FormContext, useDraft, useSuggestions } from "./control";
import { asText, choicesOf, fromText, secretLookUp } from "./schema";

const CODE = { input: { fontFamily: "var(--mantine-font-family-monospace)" } };
const EXAMPLES: Record<string, string> = {
  "sql-condition": "amount > 0",
  "sql-aggregation": "sum(amount)",
  "sql-query": "select * from rows",
  "sql-load": "select * from orders",
  sql: "lower(email)",
  path: "folder/file.csv",
  "remote-path": "folder/file.csv, or folder/*.csv",
  secret: secretLookUp("name"),
};

function useCommon({ label, placeholder, schema }: ControlProps) {
  const { readOnly } = useContext(FormContext);
  const example = EXAMPLES[schema.format ?? ""];
  const hint = example && !readOnly ? `Such as ${example}` : undefined;
  return { "aria-label": label, placeholder: placeholder || hint, readOnly, size: "xs", spellCheck: false };
}

/** A field that holds one of the suggestions still offers the others. */
const matching: OptionsFilter = ({ options, search }) => {
  const labelOf = (option: (typeof options)[number]) => ("label" in option ? option.label : "");
  if (options.some((option) => labelOf(option) === search)) return options.slice(0, 200);
  return options.filter((option) => labelOf(option).toLowerCase().includes(search.toLowerCase())).slice(0, 200);
};

export function TextControl(props: ControlProps) {
  const { schema, value, onChange } = props;
  const common = { ...useCommon(props), value: asText(value) };
  const suggestions = useSuggestions(schema);
  const change = (text: string) => onChange(fromText(text, schema));
  const exposed = schema.format === "secret" && /^[^$]/.test(common.value);
  const error = exposed && "Do not type the secret itself. Store it under Secrets, and choose it here.";
  if (suggestions)
    return <Autocomplete {...common} data={suggestions} filter={matching} error={error} onChange={change} />;
  const sql = schema.format?.startsWith("sql");
  if (sql || common.value.includes("\n"))
    return (
      <Textarea
        {...common}
        autosize
        minRows={schema.format === "sql-query" || schema.format === "sql-load" ? 5 : 1}
        styles={sql ? CODE : undefined}
        onChange={(event) => change(event.target.value)}
      />
    );
  return <TextInput {...common} onChange={(event) => change(event.target.value)} />;
}

/** A boolean is a choice too, since left out may differ from both true and false. */
export function ChoiceControl(props: ControlProps) {
  const { schema, value, onChange } = props;
  const choices = schema.type === "boolean" ? [true, false] : choicesOf(schema);
  return (
    <Select
      {...useCommon(props)}
      placeholder={props.placeholder || (props.required ? "Choose" : "Not set")}
      clearable={!props.required}
      data={choices.map(String)}
      value={value == null ? null : String(value)}
      onChange={(chosen) => onChange(choices.find((choice) => String(choice) === chosen))}
    />
  );
}

export function ListControl(props: ControlProps) {
  const { schema, value, onChange } = props;
  const common = useCommon(props);
  const itemSchema = schema.items ?? {};
  const items: unknown[] = value == null ? [] : Array.isArray(value) ? value : [value];
  const suggestions = useSuggestions(itemSchema) ?? choicesOf(itemSchema).map(String);
  const toItem = (text: string) => items.find((item) => asText(item) === text) ?? fromText(text, itemSchema) ?? "";
  return (
    <TagsInput
      {...common}
      placeholder={items.length || common.readOnly ? undefined : common.placeholder || "Type, then press Enter"}
      data={suggestions}
      limit={200}
      splitChars={[]}
      styles={{ inputField: { minWidth: 40 } }}
      isDuplicate={(text, texts) => texts.includes(text)}
      value={items.map(asText)}
      onChange={(texts) => onChange(texts.length ? texts.map(toItem) : undefined)}
    />
  );
}

function parsed(text: string): unknown {
  try {
    return text.trim() ? JSON.parse(text) : undefined;
  } catch (error) {
    return error;
  }
}

/** For a value that no other control could show without losing part of it. */
export function JsonControl(props: ControlProps) {
  const { value, onChange } = props;
  const [text, setText] = useDraft(value, () => JSON.stringify(value, null, 2) ?? "", parsed);
  return (
    <Textarea
      {...useCommon(props)}
      autosize
      maxRows={12}
      styles={CODE}
      value={text}
      error={parsed(text) instanceof Error && "This is not valid JSON, so the last valid value is kept."}
      onChange={({ target }) => {
        setText(target.value);
        if (!(parsed(target.value) instanceof Error)) onChange(parsed(target.value));
      }}
    />
  );
}
