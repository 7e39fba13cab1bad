import { Alert, Button, Stack } from "@mantine/core";
import { IconCheck, IconPlugConnected } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { ErrorNote } from "../ui/states";

export function ConnectionTest({ test }: { test: () => Promise<Schemas["Reached"]> }) {
  const { mutate, data, error, isPending } = useMutation({ mutationFn: test, meta: { inline: true } });
  return (
    <Stack gap="xs">
      <Button
        variant="default"
        w="fit-content"
        leftSection={<IconPlugConnected size={16} />}
        loading={isPending}
        onClick={() => mutate()}
      >
        Test connection
      </Button>
      <ErrorNote error={error} />
      {data && (
        <Alert color="teal" icon={<IconCheck />} role="status" py="xs">
          Connected. {data.found}
        </Alert>
      )}
    </Stack>
  );
}
