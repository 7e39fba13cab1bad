import { Button, FileInput, Stack, Text } from "@mantine/core";
import { IconUpload } from "@tabler/icons-react";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { FormDialog } from "../ui/FormDialog";
import { Changes } from "./Changes";

type Checked = { sources: Schemas["Source"][]; changes: Schemas["Change"][] };

const SHOWN = 100;

/** `towpath check` and `apply`, for files of any kind of definition. */
export function ApplyButton() {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button variant="default" leftSection={<IconUpload size={16} />} onClick={() => setOpen(true)}>
        Apply files
      </Button>
      {isOpen && <ApplyDialog onClose={() => setOpen(false)} />}
    </>
  );
}

/** Asks twice: first what would change, and then to store the very texts that were checked. */
function ApplyDialog({ onClose }: { onClose: () => void }) {
  const [files, setFiles] = useState<File[]>([]);
  const [checked, setChecked] = useState<Checked>();

  async function send(): Promise<Checked> {
    const sources = checked?.sources ?? (await Promise.all(files.map(sourceOf)));
    return { sources, changes: await ask(api.POST("/api/v1/apply", { body: { sources, dry_run: !checked } })) };
  }

  return (
    <FormDialog
      title="Apply files"
      verb={checked ? "Apply" : "Check"}
      size="xl"
      disabled={files.length === 0}
      action={send}
      onClose={onClose}
      onDone={checked ? onClose : setChecked}
    >
      <FileInput
        multiple
        label="Definitions"
        description="YAML files, stored all or none. Their relative paths count from the data root."
        accept=".yaml,.yml"
        leftSection={<IconUpload size={16} />}
        leftSectionPointerEvents="none"
        value={files}
        onChange={(chosen) => {
          setFiles(chosen);
          setChecked(undefined);
        }}
      />
      {checked && <Outcome changes={checked.changes} />}
    </FormDialog>
  );
}

function Outcome({ changes }: { changes: Schemas["Change"][] }) {
  const changing = changes.filter(({ action }) => action !== "none");
  // Among many, those that nobody has written are the news.
  const listed = changing.toSorted((a, b) => Number(!a.generated_from) - Number(!b.generated_from));
  return (
    <Stack gap="xs">
      <Text size="sm" role="status">
        {changing.length.toLocaleString()} of {changes.length.toLocaleString()} definitions would change.
        {changing.length > SHOWN && ` These are the first ${SHOWN}.`}
      </Text>
      <Changes changes={listed.slice(0, SHOWN)} />
    </Stack>
  );
}

async function sourceOf(file: File): Promise<Schemas["Source"]> {
  const bytes = await file.arrayBuffer();
  try {
    return { file: file.name, text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) };
  } catch {
    throw new Error(`${file.name} is not UTF-8. Save it as that, and choose it again.`);
  }
}
