import { Group, Stack, Text, Title } from "@mantine/core";
import type { ReactNode } from "react";

type Props = { title: string; about?: ReactNode; actions?: ReactNode; children: ReactNode };

export function Page({ title, about, actions, children }: Props) {
  return (
    <Stack p="lg" maw={1500} mx="auto">
      <title>{`${title} · Towpath`}</title>
      <Group justify="space-between" align="flex-start">
        <div style={{ flex: 1, minWidth: 240, overflowWrap: "anywhere" }}>
          <Title order={1}>{title}</Title>
          {about && (
            <Text component="div" c="dimmed" size="sm">
              {about}
            </Text>
          )}
        </div>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}
