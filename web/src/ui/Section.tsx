import { Stack, Title } from "@mantine/core";
import type { ReactNode } from "react";

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Stack component="section" aria-label={title} gap="xs" miw={0}>
      <Title order={2}>{title}</Title>
      {children}
    </Stack>
  );
}
