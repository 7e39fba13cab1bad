import { Button, Checkbox, Chip, Group, Stack, TagsInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { type Settings, unlessEmpty } from "../../library/forms/schema";
import { ErrorNote } from "../../ui/states";
import { fetchColumns } from "./columns";

/** Nothing is chosen for the user, since whatever is listed leaves the organisation. */
export function ColumnsField({ offering, onChange }: { offering: Settings; onChange: (columns: unknown) => void }) {
  const { columns, infrastructure, resource, workflow } = offering;
  const preview = useMutation({ mutationFn: () => fetchColumns(offering), meta: { inline: true } });
  const listed = Array.isArray(columns) ? columns.map(String) : [];
  const list = (names: string[]) => onChange(unlessEmpty(names));
  return (
    <Stack gap="xs">
      {columns !== "all" && (
        <>
          <TagsInput
            label="Columns that may leave"
            description={
              infrastructure
                ? "Left empty: all that the workflow gives."
                : "A column that the source gains later stays behind."
            }
            placeholder="Type, then press Enter"
            splitChars={[]}
            value={listed}
            onChange={list}
          />
          {preview.data && (
            <Chip.Group multiple value={listed} onChange={list}>
              <Group gap={6} role="group" aria-label="Columns in the preview">
                {preview.data.map((name) => (
                  <Chip key={name} value={name} size="xs">
                    {name}
                  </Chip>
                ))}
              </Group>
            </Chip.Group>
          )}
          {!infrastructure && !preview.data && (
            <Button
              variant="default"
              size="xs"
              w="fit-content"
              disabled={!(resource || workflow)}
              loading={preview.isPending}
              onClick={() => preview.mutate()}
            >
              Choose from a preview
            </Button>
          )}
          <ErrorNote error={preview.error} />
        </>
      )}
      <Checkbox
        label="Let all columns leave"
        description="Also any that the source or the workflow gains later."
        checked={columns === "all"}
        onChange={(event) => onChange(event.target.checked ? "all" : undefined)}
      />
    </Stack>
  );
}
