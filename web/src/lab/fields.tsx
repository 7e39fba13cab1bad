import { TextInput, type TextInputProps } from "@mantine/core";
import { useState } from "react";
import { SchemaForm } from "../library/forms/SchemaForm";
import type { Settings } from "../library/forms/schema";
import { useLab } from "./context";
import { pick, withPart } from "./document";
import { useModelSchema } from "./queries";

type KeysProps = {
  model: "Workflow" | "Step" | "Trigger";
  keys: string[];
  value: Settings;
  errors: Record<string, string | undefined>;
  onChange: (value: Settings) => void;
};

/** A form for some keys of a workflow, a step or a trigger, generated from the server's schema. */
export function KeysForm({ model, keys, value, errors, onChange }: KeysProps) {
  const schema = useModelSchema(model, keys);
  const { readOnly } = useLab();
  if (!schema) return null;
  return (
    <SchemaForm
      schema={schema}
      value={pick(value, keys)}
      errors={errors}
      readOnly={readOnly}
      onChange={(part) => onChange(withPart(value, keys, part))}
    />
  );
}

type NameProps = Omit<TextInputProps, "value"> & { value: string; taken: string[]; onRename: (name: string) => void };

/** For a name that other things hang on: it takes effect on Enter or on leaving the field. */
export function NameInput({ value, taken, onRename, error, ...props }: NameProps) {
  const [typed, setTyped] = useState<string>();
  const clash = typed !== undefined && typed !== value && taken.includes(typed);
  // A dot would be read as the start of a port or a part.
  const unusable = typed !== undefined && /[.\s]/.test(typed);
  function finish() {
    if (typed && typed !== value && !clash && !unusable) onRename(typed);
    setTyped(undefined);
  }
  return (
    <TextInput
      {...props}
      readOnly={useLab().readOnly}
      value={typed ?? value}
      error={clash ? "This name is taken." : unusable ? "Leave out dots and spaces." : error}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={finish}
      onKeyDown={(event) => event.key === "Enter" && finish()}
    />
  );
}
