import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { RowsTable } from "../ui/RowsTable";
import { Empty, ErrorNote } from "../ui/states";

const ALL_ROWS = 0;

/** Rows are read only on request, since they may be personal and each read is audited. */
export function ResourceRows({ name }: { name: string }) {
  // By name alone, a workflow of the same name would be previewed instead.
  const reader = { kind: "workflow", name, steps: [{ uses: "read", with: { resource: name } }] };
  const [shown, setShown] = useState<Schemas["Preview"]>();
  const preview = useMutation({
    mutationFn: (sample?: number) =>
      ask(api.POST("/api/v1/previews", { body: { sources: [{ text: JSON.stringify(reader) }], sample } })),
    onSuccess: setShown,
    meta: { inline: true },
    gcTime: 0,
  });
  if (!shown)
    return (
      <>
        <ErrorNote error={preview.error} />
        <Empty
          title="See the first rows"
          action={
            <Button variant="default" loading={preview.isPending} onClick={() => preview.mutate(undefined)}>
              Preview rows
            </Button>
          }
        >
          Each preview is noted in the audit trail.
        </Empty>
      </>
    );
  return (
    <>
      <RowsTable preview={shown} />
      <ErrorNote error={preview.error} />
      {shown.sampled && (
        <Button variant="default" w="fit-content" loading={preview.isPending} onClick={() => preview.mutate(ALL_ROWS)}>
          Count all rows
        </Button>
      )}
    </>
  );
}
