import { Button, CloseButton, Group, Input, Stack, Text } from "@mantine/core";
import { IconChevronDown, IconChevronUp } from "@tabler/icons-react";
import { useState } from "react";
import { FormContext } from "./control";
import { Setting } from "./Setting";
import { asText, type Errors, errorsWithin, requiredFirst, type Schema, type Settings, withSetting } from "./schema";

type Props = {
  schema: Record<string, unknown>;
  value: Settings;
  onChange: (value: Settings) => void;
  /** What column fields offer. */
  columns?: string[];
  /** A message by a setting's name, or by a dotted path into it. */
  errors?: Errors;
  readOnly?: boolean;
  /** False outside a workflow, where there is nothing to look up. */
  lookUps?: boolean;
  /** Optional settings that are never folded away. */
  prominent?: string[];
};

const LONGEST_UNFOLDED = 6;
const SHOWN_WHEN_FOLDED = 3;

/** A form for a JSON Schema of settings. What is empty is left out of the value, and unknown keys are kept. */
export function SchemaForm({ value, onChange, columns = [], errors = {}, readOnly = false, ...props }: Props) {
  const schema: Schema = props.schema;
  const [unfolded, setUnfolded] = useState(false);
  const [edited, setEdited] = useState<ReadonlySet<string>>(new Set());
  const all = requiredFirst(schema);
  const isRequired = (name: string) => schema.required?.includes(name);
  const essential = all.filter(
    ([name], index) =>
      all.length <= LONGEST_UNFOLDED ||
      index < SHOWN_WHEN_FOLDED ||
      isRequired(name) ||
      props.prominent?.includes(name) ||
      name in value ||
      edited.has(name) ||
      errors[name],
  );
  const unknown = Object.keys(value).filter((name) => !schema.properties?.[name]);
  const change = (name: string, next: unknown) => {
    setEdited(new Set(edited).add(name));
    onChange(withSetting(value, name, next));
  };
  return (
    <FormContext value={{ columns, readOnly, lookUps: props.lookUps ?? true }}>
      <Stack gap="sm">
        {all.length === 0 && (
          <Text size="sm" c="dimmed">
            There is nothing to set.
          </Text>
        )}
        {(unfolded ? all : essential).map(([name, each]) => (
          <Setting
            key={name}
            label={name}
            schema={each}
            required={isRequired(name)}
            error={errors[name]}
            errors={errorsWithin(errors, name)}
            value={value[name]}
            onChange={(next) => change(name, next)}
          />
        ))}
        {unknown.map((name) => (
          <div key={name}>
            <Group justify="space-between" wrap="nowrap">
              <Text size="sm" truncate>
                <b>{name}</b>: {asText(value[name])}
              </Text>
              {!readOnly && <CloseButton aria-label={`Remove ${name}`} onClick={() => change(name, undefined)} />}
            </Group>
            {errors[name] && <Input.Error role="alert">{errors[name]}</Input.Error>}
          </div>
        ))}
        {essential.length < all.length && (
          <Button
            variant="subtle"
            size="compact-xs"
            w="fit-content"
            aria-expanded={unfolded}
            leftSection={unfolded ? <IconChevronUp size={14} /> : <IconChevronDown size={14} />}
            onClick={() => setUnfolded(!unfolded)}
          >
            {unfolded ? "Fewer settings" : `More settings (${all.length - essential.length})`}
          </Button>
        )}
      </Stack>
    </FormContext>
  );
}
