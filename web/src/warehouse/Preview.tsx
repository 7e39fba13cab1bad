import { Button, Stack, Text } from "@mantine/core";
import { IconEye } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { api, ask } from "../api/client";
import { Changes } from "../library/Changes";
import type { Settings } from "../library/forms/schema";
import { ErrorNote } from "../ui/states";

/** What saving the document would do to the generated workflows. */
export function Preview({ document }: { document: Settings }) {
  const text = JSON.stringify(document);
  const { mutate, data, error, isPending, variables } = useMutation({
    mutationFn: (text: string) => ask(api.POST("/api/v1/apply", { body: { sources: [{ text }], dry_run: true } })),
    meta: { inline: true },
  });
  const section = useRef<HTMLDivElement>(null);
  // It stands at the end of a long form, so the answer would appear out of sight.
  useEffect(() => void ((data || error) && section.current?.scrollIntoView()), [data, error]);
  const isCurrent = variables === text;
  const changes = data?.filter(({ generated_from, note }) => generated_from || note);
  return (
    <Stack ref={section} gap="xs" component="section" aria-label="Preview">
      <Button
        variant="default"
        w="fit-content"
        leftSection={<IconEye size={16} />}
        loading={isPending}
        onClick={() => mutate(text)}
      >
        Preview the workflows
      </Button>
      {isCurrent && <ErrorNote error={error} />}
      {isCurrent && changes?.length === 0 && <Text size="sm">No workflow would change.</Text>}
      {isCurrent && changes && <Changes changes={changes} />}
    </Stack>
  );
}
