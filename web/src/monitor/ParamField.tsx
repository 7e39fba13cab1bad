import { FileInput, NativeSelect, Textarea, TextInput } from "@mantine/core";
import { IconUpload } from "@tabler/icons-react";
import type { Schemas } from "../api/client";

/** Text goes to the server as typed: it converts and checks every type, and large numbers lose no digits. */
export type Answer = string | File | null;

type Props = {
  name: string;
  param: Schemas["ParamInfo"];
  value: Answer;
  error: string | undefined;
  onChange: (value: Answer) => void;
};

const HINTS: Record<string, string> = { list: "a, b, c or a JSON list", object: '{"key": "value"}' };

export function defaultAnswer(param: Schemas["ParamInfo"]): Answer {
  if (param.default == null || param.type === "file") return null;
  return typeof param.default === "string" ? param.default : JSON.stringify(param.default);
}

export function ParamField({ name, param, value, error, onChange }: Props) {
  const shared = { label: name, description: param.description, required: param.required, error };
  if (param.type === "file") return <FileField {...shared} value={value} onChange={onChange} />;
  const text = {
    ...shared,
    value: typeof value === "string" ? value : "",
    onChange: (event: { target: { value: string } }) => onChange(event.target.value),
  };
  const choices = param.type === "boolean" ? ["true", "false"] : param.choices;
  if (choices.length) return <NativeSelect {...text} data={param.default == null ? ["", ...choices] : choices} />;
  if (param.type in HINTS) return <Textarea {...text} autosize maxRows={8} placeholder={HINTS[param.type]} />;
  if (param.type === "date") return <TextInput {...text} type="date" />;
  if (param.type === "string") return <TextInput {...text} />;
  return <TextInput {...text} type="number" step={param.type === "integer" ? 1 : "any"} />;
}

type FileProps = Pick<Props, "value" | "error" | "onChange"> & {
  label: string;
  description: string;
  required: boolean;
};

export function FileField({ value, ...props }: FileProps) {
  return (
    <FileInput
      {...props}
      value={value instanceof File ? value : null}
      placeholder={props.required ? "Choose a file" : "Choose a file, or keep the workflow's own"}
      styles={{ placeholder: { color: "var(--mantine-color-dimmed)" } }}
      leftSection={<IconUpload size={16} />}
      leftSectionPointerEvents="none"
      clearable
      clearButtonProps={{ "aria-label": `Clear ${props.label}` }}
    />
  );
}
