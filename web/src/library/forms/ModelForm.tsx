import { Button, CloseButton, Group, Paper, Stack, Text } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { mappingOf, mappingsOf, omit, pick } from "../../lab/document";
import { schemaQuery } from "../../lab/queries";
import { Loaded } from "../../ui/states";
import { SchemaForm } from "./SchemaForm";
import { type Schema, type Settings, unlessEmpty, withSetting } from "./schema";

export type Edited = { value: Settings; onChange: (value: Settings) => void };

/** The keys that a definition's dialog edits itself. */
export const OF_THE_DIALOG = ["kind", "name", "description"];

/** A text for which the form offers the names of this kind, or a field for this sort of SQL. */
export const textOf = (format: string): Schema => ({ type: "string", format });

type FormProps = Edited & {
  model: string;
  /** The keys that come first, and are never folded away. */
  first: string[];
  /** Those that something else edits. */
  except?: string[];
  /** For the keys that offer names, or hold SQL. */
  controls?: Record<string, Schema>;
};

/** A form for one of the server's models. */
export function ModelForm({ model, first, except = [], controls = {}, value, onChange }: FormProps) {
  return (
    <Loaded query={useQuery(schemaQuery)}>
      {({ $defs }) => {
        const { properties = {}, required = [] }: Schema = mappingOf(mappingOf($defs)[model]);
        const keys = [...new Set([...first, ...Object.keys(properties)])].filter((key) => !except.includes(key));
        const schemaOf = (key: string) =>
          controls[key] ? { ...controls[key], description: properties[key]?.description } : properties[key];
        return (
          <SchemaForm
            schema={{
              properties: Object.fromEntries(keys.map((key) => [key, schemaOf(key)])),
              required: required.filter((key) => keys.includes(key)),
            }}
            prominent={first}
            lookUps={false}
            value={omit(value, except)}
            onChange={(next) => onChange({ ...next, ...pick(value, except) })}
          />
        );
      }}
    </Loaded>
  );
}

type ListProps = Edited & { field: string; noun: string; children: (item: Edited) => ReactNode };

/** The list of mappings under one key. */
export function Records({ field, noun, value, onChange, children }: ListProps) {
  const items = mappingsOf([value[field] ?? []].flat());
  const set = (next: Settings[]) => onChange(withSetting(value, field, unlessEmpty(next)));
  return (
    <Stack gap="xs">
      {[...items.entries()].map(([index, item]) => (
        // A form remembers what is half typed, which must not pass to a neighbour when one is removed.
        <Paper key={`${index} of ${items.length}`} withBorder p="sm" role="group" aria-label={`${noun} ${index + 1}`}>
          <Group justify="space-between" mb="xs">
            <Text fw={700} tt="capitalize">
              {noun} {index + 1}
            </Text>
            <CloseButton aria-label={`Remove ${noun} ${index + 1}`} onClick={() => set(items.toSpliced(index, 1))} />
          </Group>
          {children({ value: item, onChange: (next) => set(items.with(index, next)) })}
        </Paper>
      ))}
      <Button
        variant="default"
        size="xs"
        w="fit-content"
        leftSection={<IconPlus size={14} />}
        onClick={() => set([...items, {}])}
      >
        Add {noun}
      </Button>
    </Stack>
  );
}
