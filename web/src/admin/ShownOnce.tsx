import { Button, Group, Modal, Stack, Text, Textarea } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { IconCheck, IconCopy } from "@tabler/icons-react";

type Props = { title: string; label: string; value: string; about: string; onClose: () => void };

export function ShownOnce({ title, label, value, about, onClose }: Props) {
  const { copy, copied, error } = useClipboard();
  return (
    <Modal opened title={title} size="lg" onClose={onClose} closeOnClickOutside={false}>
      <Stack gap="sm">
        <Text size="sm">
          {about} <b>It is shown only now.</b>
        </Text>
        <Textarea
          aria-label={label}
          readOnly
          autosize
          value={value}
          error={error && "The browser refused to copy it. Select it and copy it yourself."}
          styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)", wordBreak: "break-all" } }}
          onFocus={(event) => event.target.select()}
        />
        <Group justify="flex-end" gap="xs">
          <Button variant="default" onClick={onClose}>
            Done
          </Button>
          <Button
            data-autofocus
            leftSection={copied ? <IconCheck size={16} /> : <IconCopy size={16} />}
            onClick={() => copy(value)}
          >
            {copied ? "Copied" : "Copy"}
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}
