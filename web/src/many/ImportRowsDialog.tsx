import { Checkbox, FileInput, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { FormDialog } from "../ui/FormDialog";
import { count } from "../ui/format";
import { ErrorNote } from "../ui/states";

const FATES = ["added", "changed", "removed"] as const;

export function ImportRowsDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [file, setFile] = useState<File | null>(null);
  const [replace, setReplace] = useState(false);
  const send = (dry_run: boolean) =>
    ask(
      api.POST("/api/v1/instances/{name}/csv", {
        params: { path: { name }, query: { replace, dry_run } },
        headers: { "Content-Type": "application/octet-stream" },
        // The schema calls bytes a string.
        body: "",
        bodySerializer: () => file,
      }),
    );
  const { data: changes, error } = useQuery({
    queryKey: ["many", "import", name, file?.name, file?.lastModified, file?.size, replace],
    queryFn: () => send(true),
    enabled: !!file,
    gcTime: 0,
  });
  const fates = FATES.map((fate) => [fate, changes?.[fate] ?? []] as const).filter(([, names]) => names.length);
  return (
    <FormDialog title="Import rows" verb="Import" disabled={!changes} action={() => send(false)} onClose={onClose}>
      <FileInput
        label="CSV file"
        description="It needs the column instance. Columns that it leaves out stay as they are."
        placeholder="Choose a file"
        accept=".csv,.tsv,.txt"
        value={file}
        onChange={setFile}
      />
      <Checkbox
        label="Remove the rows that the file does not have"
        checked={replace}
        onChange={({ target }) => setReplace(target.checked)}
      />
      <ErrorNote error={error} />
      {changes && fates.length === 0 && <Text size="sm">No row would change.</Text>}
      {fates.map(([fate, names]) => (
        <Text key={fate} size="sm" lineClamp={3}>
          <b>
            {count(names.length)} would be {fate}:
          </b>{" "}
          {names.join(", ")}
        </Text>
      ))}
    </FormDialog>
  );
}
