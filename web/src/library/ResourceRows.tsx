import { Button } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { RowsTable } from "../ui/RowsTable";
import { Empty, ErrorNote } from "../ui/states";

/** Rows are read only on request, since they may be personal and each read is audited. */
export function ResourceRows({ name }: { name: string }) {
  // By name alone, a workflow of the same name would be previewed instead.
  const reader = { kind: "workflow", name, steps: [{ uses: "read", with: { resource: name } }] };
  const preview = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/previews", { body: { sources: [{ text: JSON.stringify(reader) }] } })),
    meta: { inline: true },
    gcTime: 0,
  });
  if (!preview.data)
    return (
      <>
        <ErrorNote error={preview.error} />
        <Empty
          title="See the first rows"
          action={
            <Button variant="default" loading={preview.isPending} onClick={() => preview.mutate()}>
              Preview rows
            </Button>
          }
        >
          Each preview is noted in the audit trail.
        </Empty>
      </>
    );
  return <RowsTable preview={preview.data} />;
}
