import { Button, Group, Stack } from "@mantine/core";
import { IconTable } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { Quiet } from "../ui/cells";
import { RowsTable } from "../ui/RowsTable";
import { ErrorNote } from "../ui/states";
import type { Approval } from "./queries";

/** Rows are read only on request, since they may be personal and each read is audited. */
export function Sample({ approval: { run: id, step } }: { approval: Approval }) {
  const sample = useMutation({
    mutationFn: () => ask(api.GET("/api/v1/runs/{id}/approvals/{step}/sample", { params: { path: { id, step } } })),
    meta: { inline: true },
    gcTime: 0,
  });
  return (
    <Stack gap={6}>
      <ErrorNote error={sample.error} />
      {sample.data ? (
        <RowsTable preview={sample.data} height={280} />
      ) : (
        <Group gap="sm">
          <Button
            variant="default"
            size="xs"
            leftSection={<IconTable size={14} />}
            loading={sample.isPending}
            onClick={() => sample.mutate()}
          >
            Show the first rows
          </Button>
          <Quiet>This is noted in the audit trail.</Quiet>
        </Group>
      )}
    </Stack>
  );
}
