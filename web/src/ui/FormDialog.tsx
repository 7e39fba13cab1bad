import { Button, Group, Modal, ScrollArea, Stack } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { ErrorNote } from "./states";

type Props<Result> = {
  title: string;
  /** What the button says. */
  verb: string;
  action: () => Promise<Result>;
  onClose: () => void;
  /** Default: close. */
  onDone?: (result: Result) => void;
  danger?: boolean;
  disabled?: boolean;
  size?: string;
  children: ReactNode;
};

/** A dialog that makes one change. It stays open, with the reason, if that is refused. */
export function FormDialog<Result>({ title, verb, action, onClose, onDone, children, ...look }: Props<Result>) {
  const change = useMutation({
    mutationFn: action,
    meta: { inline: true },
    // Its result may be a token or a link, which should not linger in the cache.
    gcTime: 0,
    onSuccess: (result) => (onDone ? onDone(result) : onClose()),
  });
  return (
    <Modal opened title={title} size={look.size} onClose={onClose} closeOnClickOutside={false}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          change.mutate();
        }}
      >
        <Stack gap="sm">
          {children}
          <Stack gap="sm" pos="sticky" bottom={0} bg="var(--mantine-color-body)" py="sm" mb="-md" style={{ zIndex: 3 }}>
            {change.error && (
              <ScrollArea.Autosize mah="35vh" viewportProps={{ tabIndex: 0 }}>
                <ErrorNote error={change.error} />
              </ScrollArea.Autosize>
            )}
            <Group justify="flex-end" gap="xs">
              <Button variant="default" onClick={onClose}>
                Cancel
              </Button>
              <Button
                type="submit"
                color={look.danger ? "red.9" : undefined}
                disabled={look.disabled}
                loading={change.isPending}
              >
                {verb}
              </Button>
            </Group>
          </Stack>
        </Stack>
      </form>
    </Modal>
  );
}
