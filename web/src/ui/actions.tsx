import { ActionIcon, Button, Group, Menu } from "@mantine/core";
import { type Icon, IconDots, IconPlus } from "@tabler/icons-react";
import { type ReactNode, useState } from "react";

export type Action = { label: string; icon: Icon; onClick: () => void; danger?: boolean };

/** A row's main action as a button, and the others in a menu. Those that are false are not allowed. */
export function RowActions({
  name,
  main,
  more = [],
}: {
  name: string;
  main?: Action | false;
  more?: (Action | false)[];
}) {
  const allowed = more.filter((action) => action !== false);
  return (
    <Group gap={4} wrap="nowrap" justify="flex-end">
      {main && (
        <Button
          size="compact-sm"
          variant="default"
          aria-label={`${main.label} ${name}`}
          leftSection={<main.icon size={14} />}
          onClick={main.onClick}
        >
          {main.label}
        </Button>
      )}
      {allowed.length > 0 && (
        <Menu position="bottom-end">
          <Menu.Target>
            <ActionIcon variant="subtle" color="gray" aria-label={`Actions for ${name}`}>
              <IconDots size={18} />
            </ActionIcon>
          </Menu.Target>
          <Menu.Dropdown miw={160}>
            {allowed.map((action) => (
              <Menu.Item
                key={action.label}
                c={action.danger ? "var(--mantine-color-error)" : undefined}
                leftSection={<action.icon size={16} />}
                onClick={action.onClick}
              >
                {action.label}
              </Menu.Item>
            ))}
          </Menu.Dropdown>
        </Menu>
      )}
    </Group>
  );
}

export function NewButton({ noun, onClick }: { noun: string; onClick: () => void }) {
  return (
    <Button leftSection={<IconPlus size={16} />} onClick={onClick}>
      New {noun}
    </Button>
  );
}

export type Dialogs = { open: (dialog: ReactNode) => void; close: () => void };

/** A page's one dialog at a time. Render `dialog`. */
export function useDialog() {
  const [dialog, open] = useState<ReactNode>(null);
  return { dialog, open, close: () => open(null) };
}
