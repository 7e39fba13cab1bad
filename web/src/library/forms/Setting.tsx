import { Button, Group, Input, Menu, Paper, Stack, Text } from "@mantine/core";
import { IconChevronDown } from "@tabler/icons-react";
import { useContext, useState } from "react";
import { Prose } from "../../ui/Prose";
import { type ControlProps, FormContext } from "./control";
import { ChoiceControl, JsonControl, ListControl, TextControl } from "./controls";
import { MappingControl } from "./MappingControl";
import {
  defaultInWords,
  errorsWithin,
  type Form,
  fits,
  isMapping,
  requiredFirst,
  type Schema,
  type Shape,
  shapesOf,
  unlessEmpty,
  valuesOf,
  withSetting,
} from "./schema";

const LOOK_UP: Shape = { form: "text", schema: {} };
const AS_JSON: Shape = { form: "json", schema: {} };
const FORM_NAMES: Record<Form, string> = {
  text: "One value",
  choice: "Choice",
  switch: "True or false",
  list: "List",
  mapping: "Mapping",
  fields: "Fields",
  json: "JSON",
};

function nameOf(shape: Shape): string {
  if (shape === LOOK_UP) return "Look-up";
  return shape.form === "fields"
    ? Object.keys(shape.schema.properties ?? {})
        .slice(0, 2)
        .join(", ")
    : FORM_NAMES[shape.form];
}

/** The shapes on offer, and the one that shows this value: the preferred one for as long as it can. */
function shapesFor(schema: Schema, value: unknown, preferred?: string): [Shape, Shape[]] {
  const own = shapesOf(schema);
  const texts = own.filter(({ form }) => form === "text");
  // An entry of a mapping has no choice of its own shape.
  const varies = own.some((shape) => shape.form === "mapping" && shapesOf(valuesOf(shape.schema)).length > 1);
  const anything = varies || texts.some((shape) => !shape.schema.type);
  const shapes = [...own, ...(texts.length ? [] : [LOOK_UP]), ...(anything ? [AS_JSON] : [])];
  const fitting = shapes.filter((shape) => value == null || fits(shape, value));
  const fallback = isMapping(value) && !unlessEmpty(value) ? own.find(({ form }) => form === "fields") : undefined;
  return [fitting.find((shape) => nameOf(shape) === preferred) ?? fitting[0] ?? fallback ?? AS_JSON, shapes];
}

function ShapedControl({ shape, ...rest }: ControlProps & { shape: Shape }) {
  const props = { ...rest, schema: shape.schema };
  if (shape === LOOK_UP) return <TextControl {...props} placeholder={`\${params.name}`} />;
  if (shape.form === "mapping") return <MappingControl {...props} ValueControl={ValueControl} />;
  if (shape.form === "fields") return <FieldsControl {...props} />;
  if (shape.form === "list") return <ListControl {...props} />;
  if (shape.form === "json") return <JsonControl {...props} />;
  return shape.form === "text" ? <TextControl {...props} /> : <ChoiceControl {...props} />;
}

function ValueControl(props: ControlProps) {
  return <ShapedControl {...props} shape={shapesFor(props.schema, props.value)[0]} />;
}

function FieldsControl({ label, schema, value, onChange, errors = {} }: ControlProps) {
  const settings = isMapping(value) ? value : {};
  return (
    <Paper withBorder p="xs" role="group" aria-label={label}>
      <Stack gap="xs">
        {requiredFirst(schema).map(([name, each]) => (
          <Setting
            key={name}
            label={name}
            schema={each}
            required={schema.required?.includes(name)}
            error={errors[name]}
            errors={errorsWithin(errors, name)}
            value={settings[name]}
            onChange={(next) => onChange(unlessEmpty(withSetting(settings, name, next)))}
          />
        ))}
      </Stack>
    </Paper>
  );
}

/** One setting: its name, its description, the choice of its shape, and its control. */
export function Setting({ error, ...props }: ControlProps & { error?: string }) {
  const { label, schema, value, onChange, required } = props;
  const { readOnly, lookUps } = useContext(FormContext);
  const [preferred, setPreferred] = useState<string>();
  const [shape, possible] = shapesFor(schema, value, preferred);
  const shapes = possible.filter((each) => lookUps || each !== LOOK_UP || each === shape);
  const choose = (next: Shape) => {
    setPreferred(nameOf(next));
    if (value != null && !fits(next, value)) onChange(undefined);
  };
  const edit = (next: unknown) => {
    // Otherwise the control would change under the cursor when its text is emptied or half typed.
    setPreferred(nameOf(shape));
    onChange(next);
  };
  return (
    <Stack gap={3}>
      <Group justify="space-between" wrap="nowrap" gap="xs">
        <Text size="sm" fw={600}>
          {label}
          {required && (
            <Text span size="xs" c="dimmed" fw={400} ml={6}>
              required
            </Text>
          )}
        </Text>
        {!readOnly && shapes.length > 1 && (
          <Menu position="bottom-end">
            <Menu.Target>
              <Button
                variant="subtle"
                color="gray"
                c="dimmed"
                fw={400}
                size="compact-xs"
                title={`How to give ${label}`}
                rightSection={<IconChevronDown size={12} />}
              >
                {nameOf(shape)}
              </Button>
            </Menu.Target>
            <Menu.Dropdown>
              {shapes.map((each) => (
                <Menu.Item key={nameOf(each)} onClick={() => choose(each)}>
                  {nameOf(each)}
                </Menu.Item>
              ))}
            </Menu.Dropdown>
          </Menu>
        )}
      </Group>
      {schema.description && (
        <Text size="xs" c="dimmed">
          <Prose text={schema.description} />
        </Text>
      )}
      <ShapedControl {...props} shape={shape} placeholder={defaultInWords(schema)} onChange={edit} />
      {error && <Input.Error role="alert">{error}</Input.Error>}
    </Stack>
  );
}
