/** The dialogs that keep work from being lost. */
import { Button, Group, Modal, Stack, Text } from "@mantine/core";
import { useWindowEvent } from "@mantine/hooks";
import { useBlocker } from "react-router";
import { Diff } from "../library/Diff";
import type { Saving } from "./useSaving";

export function StaleDialog({ saving }: { saving: Saving }) {
  if (!saving.stale) return null;
  const [summary, ...diff] = saving.stale.message.split("\n");
  return (
    <Modal opened size="xl" title="Someone else has changed this" onClose={saving.keepEditing}>
      <Stack gap="sm">
        <Text size="sm">{summary}</Text>
        {diff.length > 0 && <Diff text={diff.join("\n")} />}
        <Text size="sm" c="dimmed">
          Your draft is kept. If you load their version, Undo brings yours back.
        </Text>
        <Group justify="flex-end" gap="xs">
          <Button variant="default" data-autofocus onClick={saving.keepEditing}>
            Keep editing
          </Button>
          {saving.stale.version > 0 && (
            <Button variant="default" onClick={saving.reload}>
              Load theirs
            </Button>
          )}
          <Button color="red.9" loading={saving.isPending} onClick={saving.overwrite}>
            Save mine over it
          </Button>
        </Group>
      </Stack>
    </Modal>
  );
}

/** `ownPath` is where a first save moves the editor, which loses nothing. */
export function LeaveGuard({ dirty, ownPath }: { dirty: boolean; ownPath: string }) {
  const blocker = useBlocker(({ nextLocation }) => dirty && nextLocation.pathname !== ownPath);
  useWindowEvent("beforeunload", (event) => dirty && event.preventDefault());
  if (blocker.state !== "blocked") return null;
  return (
    <Modal opened title="Leave without saving?" onClose={blocker.reset}>
      <Text size="sm">Your changes will be lost.</Text>
      <Group justify="flex-end" gap="xs" mt="md">
        <Button variant="default" data-autofocus onClick={blocker.reset}>
          Stay
        </Button>
        <Button color="red.9" onClick={blocker.proceed}>
          Leave
        </Button>
      </Group>
    </Modal>
  );
}
