import { CloseButton, Group, Input, Select, Stack, Switch, Text, TextInput } from "@mantine/core";
import { useSuggestions } from "../library/forms/control";
import { branchesOf, type Errors, type Schema, type Settings, unlessEmpty, withSetting } from "../library/forms/schema";
import { type Binding, bindingsOf, canBind, DIRECTIONS, withBindings } from "./bindings";
import { useLab } from "./context";
import { mappingOf, type OutlinedStep } from "./document";
import { KeysForm } from "./fields";

/** What these fields edit, on the step or in its `with`. The generated form leaves them out. */
export const PROGRAM_KEYS = [...DIRECTIONS, "existing", "worker"];

const TITLES = { inputs: "Input", outputs: "Output" };

type Props = {
  step: OutlinedStep;
  schema: Schema;
  written: Settings;
  errors: Errors;
  onChange: (step: Settings) => void;
};

/** For a service that reaches resources by itself: which ones, where it runs, and the variables that it gets. */
export function ProgramFields({ step, schema: { properties = {} }, written, errors, onChange }: Props) {
  const { readOnly } = useLab();
  const settings = mappingOf(written.with);
  return (
    <>
      {DIRECTIONS.filter((direction) => canBind(step, direction) || errors[direction]).map((direction) => (
        <BindingList
          key={direction}
          title={TITLES[direction]}
          schema={properties[direction] ?? {}}
          bindings={bindingsOf(written, direction)}
          error={errors[direction]}
          onChange={(bindings) => onChange(withBindings(written, direction, bindings))}
        />
      ))}
      <Variables variables={step.variables ?? {}} />
      {properties.existing && (
        <Switch
          label="Use existing infrastructure"
          description="Nothing is then started or undone for this step."
          disabled={readOnly}
          checked={settings.existing === true}
          error={errors.existing}
          onChange={({ target }) =>
            onChange(
              withSetting(written, "with", unlessEmpty(withSetting(settings, "existing", target.checked || undefined))),
            )
          }
        />
      )}
      {settings.existing !== true && (
        <KeysForm model="Step" keys={["worker"]} value={written} errors={errors} onChange={onChange} />
      )}
    </>
  );
}

type ListProps = {
  title: string;
  schema: Schema;
  bindings: Binding[];
  error?: string;
  onChange: (bindings: Binding[]) => void;
};

function BindingList({ title, schema, bindings, error, onChange }: ListProps) {
  const { readOnly } = useLab();
  const offered = useSuggestions(branchesOf(schema.items ?? {})[0] ?? {}) ?? [];
  return (
    <Stack gap={4} role="group" aria-label={`${title}s`}>
      <Text size="sm" fw={600}>
        {title}s
      </Text>
      {[...bindings.entries()].map(([index, { resource, alias = "" }]) => (
        <Group key={index} gap={4} wrap="nowrap">
          <Text size="sm" flex={1} truncate>
            {resource}
          </Text>
          <TextInput
            size="xs"
            w={130}
            aria-label={`Alias of ${resource}`}
            placeholder="No alias"
            readOnly={readOnly}
            value={alias}
            onChange={({ target }) => onChange(bindings.with(index, { resource, alias: target.value }))}
          />
          {!readOnly && (
            <CloseButton aria-label={`Remove ${resource}`} onClick={() => onChange(bindings.toSpliced(index, 1))} />
          )}
        </Group>
      ))}
      {!readOnly && (
        <Select
          key={bindings.length}
          size="xs"
          aria-label={`Add an ${title.toLowerCase()}`}
          placeholder="Add a resource"
          searchable
          limit={100}
          nothingFoundMessage="No resource fits"
          data={offered.filter((name) => !bindings.some(({ resource }) => resource === name))}
          value={null}
          onChange={(resource) => resource && onChange([...bindings, { resource }])}
        />
      )}
      {error && <Input.Error role="alert">{error}</Input.Error>}
    </Stack>
  );
}

function Variables({ variables }: { variables: Record<string, string> }) {
  const entries = Object.entries(variables);
  return (
    <Stack component="section" aria-label="Environment variables" gap={4}>
      <Text size="sm" fw={600}>
        Environment variables
      </Text>
      {!entries.length && (
        <Text size="xs" c="dimmed">
          Its settings and resources show here as the program gets them.
        </Text>
      )}
      {entries.map(([name, value]) => (
        <Text key={name} size="xs" ff="monospace" style={{ overflowWrap: "anywhere" }}>
          <b>{name}</b>={value}
        </Text>
      ))}
    </Stack>
  );
}
