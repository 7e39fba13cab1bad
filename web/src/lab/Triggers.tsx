import { Autocomplete, Button, CloseButton, Group, Input, Menu, Paper, Stack, Switch, Text } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { listQuery } from "../library/definitions";
import { asText, type Settings, unlessEmpty, withSetting } from "../library/forms/schema";
import { useLab } from "./context";
import { errorsBelow, mappingOf, mappingsOf, omit } from "./document";
import { KeysForm } from "./fields";
import { schemaQuery } from "./queries";

type Source = { key: string; title: string; label: string; example?: string; offers?: string; options: string[] };

const SOURCES: Source[] = [
  { key: "cron", title: "On a schedule", label: "Schedule", example: "0 3 * * *", options: ["missed"] },
  { key: "at", title: "Once", label: "Time", example: "2030-01-31T09:00", options: ["missed"] },
  {
    key: "change",
    title: "When a resource changes",
    label: "Resource",
    offers: "resource",
    options: ["settle", "loop"],
  },
  { key: "after", title: "After a workflow", label: "Workflow", offers: "workflow", options: ["loop"] },
  { key: "webhook", title: "On a webhook", label: "Webhook", options: [] },
  { key: "event", title: "On an event", label: "Event", example: "run.failed", options: ["of", "loop"] },
];
export const ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];
const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

/** With those that the server's sensors add. */
function useSources(): Source[] {
  const keys = mappingOf(mappingOf(mappingOf(useQuery(schemaQuery).data?.$defs).Trigger).properties);
  const sensors = Object.entries(keys).filter(([, schema]) => mappingOf(schema)["x-sensor"]);
  return [
    ...SOURCES,
    ...sensors.map(([key, schema]) => ({ key, title: asText(mappingOf(schema).description), label: key, options: [] })),
  ];
}

export function Triggers() {
  const { draft, readOnly } = useLab();
  const sources = useSources();
  const triggers = mappingsOf(draft.document.triggers);
  const set = (next: Settings[], field?: string) =>
    draft.change((document) => withSetting(document, "triggers", unlessEmpty(next)), field);
  return (
    <Stack gap="xs">
      <Switch
        label="Run on a schedule"
        disabled={readOnly}
        checked={triggers.some((each) => "cron" in each)}
        onChange={({ target }) =>
          set(target.checked ? [...triggers, { cron: "" }] : triggers.filter((each) => !("cron" in each)))
        }
      />
      {[...triggers.entries()].map(([index, trigger]) => (
        <Trigger
          key={index}
          index={index}
          trigger={trigger}
          onChange={(next) => set(triggers.with(index, next), `trigger ${index}`)}
          onRemove={() => set(triggers.toSpliced(index, 1))}
        />
      ))}
      {!readOnly && (
        <Menu position="bottom-start">
          <Menu.Target>
            <Button variant="default" size="xs" w="fit-content" leftSection={<IconPlus size={14} />}>
              Add trigger
            </Button>
          </Menu.Target>
          <Menu.Dropdown>
            {sources.map(({ key, title }) => (
              <Menu.Item key={key} onClick={() => set([...triggers, { [key]: "" }])}>
                {title}
              </Menu.Item>
            ))}
          </Menu.Dropdown>
        </Menu>
      )}
    </Stack>
  );
}

type Props = { index: number; trigger: Settings; onChange: (trigger: Settings) => void; onRemove: () => void };

function Trigger({ index, trigger, onChange, onRemove }: Props) {
  const { draft, readOnly } = useLab();
  const { mistakes, fire_times } = draft.outlined.outline;
  const [unfolded, setUnfolded] = useState(false);
  const source = useSources().find(({ key }) => key in trigger);
  const offered = useQuery({ ...listQuery(source?.offers ?? ""), enabled: Boolean(source?.offers) }).data ?? [];
  const errors = errorsBelow(mistakes, `triggers[${index}]`);
  const options = ["overlap", "params", ...(source?.options ?? [])];
  const elsewhere = source && !trigger[source.key] ? [] : Object.values(omit(errors, unfolded ? options : []));
  const times = fire_times[index] ?? [];
  return (
    <Paper withBorder p="xs" role="group" aria-label={`Trigger ${index + 1}`}>
      <Stack gap={6}>
        <Group justify="space-between">
          <Text size="sm" fw={600}>
            {source?.title ?? "Trigger"}
          </Text>
          {!readOnly && <CloseButton size="sm" aria-label="Remove this trigger" onClick={onRemove} />}
        </Group>
        {source && (
          <Group gap={6} grow>
            <Autocomplete
              size="xs"
              label={source.label}
              required
              readOnly={readOnly}
              placeholder={source.example}
              data={offered.map(({ name }) => name)}
              value={asText(trigger[source.key])}
              onChange={(text) => onChange({ ...trigger, [source.key]: text })}
            />
            {source.options.includes("missed") && (
              <Autocomplete
                size="xs"
                label="Time zone"
                readOnly={readOnly}
                placeholder="UTC"
                data={ZONES}
                limit={8}
                value={asText(trigger.timezone)}
                onChange={(text) => onChange(withSetting(trigger, "timezone", text || undefined))}
              />
            )}
          </Group>
        )}
        {elsewhere.length > 0 && <Input.Error role="alert">{elsewhere.join(" ")}</Input.Error>}
        {times.length > 0 && (
          <Text component="div" size="xs" c="dimmed">
            Next, in your time zone:
            {times.map((time) => (
              <div key={time}>
                <time dateTime={time}>{TIME.format(new Date(time))}</time>
              </div>
            ))}
          </Text>
        )}
        <Button
          variant="subtle"
          size="compact-xs"
          w="fit-content"
          aria-expanded={unfolded}
          onClick={() => setUnfolded(!unfolded)}
        >
          Options
        </Button>
        {unfolded && <KeysForm model="Trigger" keys={options} value={trigger} errors={errors} onChange={onChange} />}
      </Stack>
    </Paper>
  );
}
