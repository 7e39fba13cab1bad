import {
  Button,
  CloseButton,
  Group,
  Input,
  NativeSelect,
  Paper,
  Stack,
  TagsInput,
  Text,
  TextInput,
} from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { FormContext } from "../library/forms/control";
import { JsonControl } from "../library/forms/controls";
import {
  asText,
  asWritten,
  fromText,
  keptInPlace,
  type Settings,
  unlessEmpty,
  withSetting,
} from "../library/forms/schema";
import { useLab } from "./context";
import { mappingOf, mistakesAt, omit, unusedName } from "./document";
import { NameInput } from "./fields";

const STRUCTURED = ["list", "object"];
const TYPES = ["string", "number", "integer", "boolean", "date", "choice", "file", ...STRUCTURED];

/** JSON becomes a list or an object only if it would be written the same again. The server reads any other text. */
function defaultFrom(text: string, type: string): unknown {
  if (!["list", "object", "boolean"].includes(type)) return fromText(text, { type });
  try {
    return JSON.stringify(JSON.parse(text)) === text && !text.startsWith('"') && text !== "null"
      ? JSON.parse(text)
      : text;
  } catch {
    return text || undefined;
  }
}

export function Parameters() {
  const { draft, readOnly } = useLab();
  const params = mappingOf(draft.document.params);
  const entries = Object.entries(params);
  const set = (next: Settings, field?: string) =>
    draft.change((document) => withSetting(document, "params", unlessEmpty(next)), field);
  return (
    <Stack gap="xs">
      {!entries.length && (
        <Text size="sm" c="dimmed">
          Values that each run is given.
        </Text>
      )}
      {[...entries.entries()].map(([index, [name, written]]) => {
        const param = mappingOf(written);
        const type = asText(param.type ?? "string");
        const change = (next: Settings) => set({ ...params, [name]: next }, `param ${name}`);
        const mistakes = mistakesAt(draft.outlined.outline.mistakes, `params.${asWritten(name)}`);
        return (
          <Paper key={index} withBorder p="xs" role="group" aria-label={`Parameter ${index + 1}`}>
            <Stack gap={6}>
              <Group gap={6} wrap="nowrap" align="flex-start">
                <NameInput
                  size="xs"
                  flex={1}
                  label="Name"
                  value={asWritten(name)}
                  taken={Object.keys(params).map(asWritten)}
                  onRename={(next) => set(Object.fromEntries(entries.with(index, [keptInPlace(next), written])))}
                />
                <NativeSelect
                  size="xs"
                  label="Type"
                  data={TYPES}
                  disabled={readOnly}
                  value={type}
                  onChange={({ target }) =>
                    change({
                      ...omit(param, STRUCTURED.includes(target.value) ? ["choices"] : ["choices", "schema"]),
                      type: target.value,
                    })
                  }
                />
                {!readOnly && (
                  <CloseButton size="sm" aria-label={`Remove ${name}`} onClick={() => set(omit(params, [name]))} />
                )}
              </Group>
              {type === "choice" && (
                <TagsInput
                  size="xs"
                  label="Choices"
                  readOnly={readOnly}
                  value={[param.choices ?? []].flat().map(String)}
                  onChange={(choices) => change(withSetting(param, "choices", unlessEmpty(choices)))}
                />
              )}
              <Group gap={6} grow>
                <TextInput
                  size="xs"
                  label="Default"
                  readOnly={readOnly}
                  placeholder={"default" in param ? "Optional" : "None: required"}
                  value={asText(param.default)}
                  onChange={({ target }) => change(withSetting(param, "default", defaultFrom(target.value, type)))}
                />
                <TextInput
                  size="xs"
                  label="Description"
                  readOnly={readOnly}
                  value={asText(param.description)}
                  onChange={({ target }) => change(withSetting(param, "description", target.value || undefined))}
                />
              </Group>
              {STRUCTURED.includes(type) && (
                <FormContext value={{ columns: [], readOnly, lookUps: false }}>
                  <Input.Wrapper size="xs" label="JSON Schema" labelElement="div">
                    <JsonControl
                      label="JSON Schema"
                      placeholder={'Optional, such as {"required": ["id"]}'}
                      schema={{}}
                      value={param.schema}
                      onChange={(schema) => change(withSetting(param, "schema", schema))}
                    />
                  </Input.Wrapper>
                </FormContext>
              )}
              {mistakes.map(({ message }) => (
                <Input.Error key={message} role="alert">
                  {message}
                </Input.Error>
              ))}
            </Stack>
          </Paper>
        );
      })}
      {!readOnly && (
        <Button
          variant="default"
          size="xs"
          w="fit-content"
          leftSection={<IconPlus size={14} />}
          onClick={() => set({ ...params, [unusedName("value", Object.keys(params))]: { type: "string" } })}
        >
          Add parameter
        </Button>
      )}
    </Stack>
  );
}
