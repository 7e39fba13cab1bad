import { Alert, Center, Loader, Paper, Stack, Text } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { lockedBy } from "../api/client";
import { Unlock } from "../encryption/Unlock";

export function Loading() {
  return (
    <Center p="xl" role="status" aria-label="Loading">
      <Loader />
    </Center>
  );
}

export function ErrorNote({ error }: { error: Error | null }) {
  if (!error) return null;
  if (lockedBy(error).length > 0) return <Unlock locked={lockedBy(error)} reason={error.message} />;
  return (
    <Alert color="red" icon={<IconAlertTriangle />} style={{ whiteSpace: "pre-wrap" }}>
      {error.message}
    </Alert>
  );
}

export function Empty({ title, action, children }: { title: string; action?: ReactNode; children?: ReactNode }) {
  return (
    <Paper withBorder p="xl">
      <Stack align="center" gap="xs">
        <Text fw={600}>{title}</Text>
        {children && (
          <Text c="dimmed" size="sm" ta="center" maw={480}>
            {children}
          </Text>
        )}
        {action}
      </Stack>
    </Paper>
  );
}

/** What was loaded stays on screen when a later refresh fails. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}) {
  if (query.isPending) return <Loading />;
  return (
    <>
      <ErrorNote error={query.error} />
      {query.data !== undefined && children(query.data)}
    </>
  );
}
