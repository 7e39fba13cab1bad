import { Autocomplete, Button, CloseButton, Group, Input, Menu, Paper, Stack, Text, TextInput } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { asText, type Settings, unlessEmpty, withSetting } from "../library/forms/schema";
import { useLab } from "./context";
import { mappingsOf, mistakesAt } from "./document";
import { ZONES } from "./Triggers";

const ONCE = {
  title: "For a period",
  blank: { until: "" },
  fields: [
    { key: "from", label: "From", example: "Now" },
    { key: "until", label: "Until", example: "2030-01-31T09:00" },
  ],
};
const RECURRING = {
  title: "Again and again",
  blank: { cron: "", for: "" },
  fields: [
    { key: "cron", label: "Begins at", example: "0 22 * * 6" },
    { key: "for", label: "Lasts", example: "4h" },
  ],
};

/** The windows of `suspend`. */
export function Suspensions() {
  const { draft, readOnly } = useLab();
  const windows = mappingsOf(draft.document.suspend);
  const set = (next: Settings[], field?: string) =>
    draft.change((document) => withSetting(document, "suspend", unlessEmpty(next)), field);
  return (
    <Stack gap="xs">
      <Text size="sm" c="dimmed">
        When its triggers start nothing.
      </Text>
      {[...windows.entries()].map(([index, window]) => {
        const { title, blank, fields } = "cron" in window ? RECURRING : ONCE;
        const edit = (key: string, text: string) =>
          set(
            windows.with(index, withSetting(window, key, text || key in blank ? text : undefined)),
            `window ${index}`,
          );
        return (
          <Paper key={index} withBorder p="xs" role="group" aria-label={`Window ${index + 1}`}>
            <Stack gap={6}>
              <Group justify="space-between">
                <Text size="sm" fw={600}>
                  {title}
                </Text>
                {!readOnly && (
                  <CloseButton
                    size="sm"
                    aria-label="Remove this window"
                    onClick={() => set(windows.toSpliced(index, 1))}
                  />
                )}
              </Group>
              <Group gap={6} grow>
                {fields.map(({ key, label, example }) => (
                  <TextInput
                    key={key}
                    size="xs"
                    label={label}
                    required={key in blank}
                    placeholder={example}
                    readOnly={readOnly}
                    value={asText(window[key])}
                    onChange={({ target }) => edit(key, target.value)}
                  />
                ))}
              </Group>
              <Autocomplete
                size="xs"
                label="Time zone"
                placeholder="UTC"
                readOnly={readOnly}
                data={ZONES}
                limit={8}
                value={asText(window.timezone)}
                onChange={(text) => edit("timezone", text)}
              />
              {mistakesAt(draft.outlined.outline.mistakes, `suspend[${index}]`).map(({ field, message }) => (
                <Input.Error key={field + message} role="alert">
                  {message.replaceAll("`", "")}
                </Input.Error>
              ))}
            </Stack>
          </Paper>
        );
      })}
      {!readOnly && (
        <Menu position="bottom-start">
          <Menu.Target>
            <Button variant="default" size="xs" w="fit-content" leftSection={<IconPlus size={14} />}>
              Add window
            </Button>
          </Menu.Target>
          <Menu.Dropdown>
            {[ONCE, RECURRING].map(({ title, blank }) => (
              <Menu.Item key={title} onClick={() => set([...windows, blank])}>
                {title}
              </Menu.Item>
            ))}
          </Menu.Dropdown>
        </Menu>
      )}
    </Stack>
  );
}
