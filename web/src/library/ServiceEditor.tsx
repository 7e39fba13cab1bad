import { Modal, SegmentedControl, Text, Textarea } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { FormDialog } from "../ui/FormDialog";
import { ErrorNote, Loading } from "../ui/states";
import { fetchStored, storeFromForm } from "./definitions";
import { asText } from "./forms/schema";

const STARTERS = {
  Command: `kind: service
name: shout
description: Turn text into upper case.
command: [tr, a-z, A-Z]   # a list, never a shell line
stdin: csv                # without these two, it only uses its bound resources
stdout: csv
`,
  "Remote service": `kind: service
name: score
description: Add a score to each row.
http:
  url: https://scoring.example.org/v1/score
  rowwise: true
params:
  model: {type: choice, choices: [fast, exact], default: fast}
`,
};

type Props = { name?: string; onClose: () => void };

/** Defines a service in YAML, or with `name` edits one. Only admins may save. */
export function ServiceEditor({ name, onClose }: Props) {
  const stored = useQuery({
    queryKey: ["library", "editable", "service", name],
    queryFn: () => fetchStored("service", name ?? ""),
    enabled: !!name,
    gcTime: 0,
  });
  if (!name || stored.data) return <Editor name={name} stored={stored.data} onClose={onClose} />;
  return (
    <Modal opened title={`Edit service ${name}`} size="xl" onClose={onClose}>
      {stored.error ? <ErrorNote error={stored.error} /> : <Loading />}
    </Modal>
  );
}

function Editor({ name, stored, onClose }: Props & { stored?: Schemas["Editable"] }) {
  const [version] = useState(stored?.version ?? 0);
  const [sort, setSort] = useState<keyof typeof STARTERS>("Command");
  const [texts, setTexts] = useState(stored ? { ...STARTERS, [sort]: stored.text } : STARTERS);
  const text = texts[sort];

  async function save() {
    const { document } = await ask(api.POST("/api/v1/drafts/parse", { body: { text } }));
    if (!document.name) throw new Error("Give it a name.");
    await storeFromForm({ kind: "service", name: name ?? asText(document.name) }, { document, text, version });
  }

  return (
    <FormDialog
      title={name ? `Edit service ${name}` : "New service"}
      verb="Save"
      size="xl"
      action={save}
      onClose={onClose}
    >
      {!name && (
        <SegmentedControl
          aria-label="Sort"
          data={Object.keys(STARTERS)}
          value={sort}
          onChange={(next) => setSort(next as typeof sort)}
        />
      )}
      <Textarea
        aria-label="YAML"
        autosize
        minRows={12}
        spellCheck={false}
        data-autofocus
        styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)" } }}
        value={text}
        onChange={({ target }) => setTexts({ ...texts, [sort]: target.value })}
      />
      <Text size="xs" c="dimmed">
        Every designer can use it. A command runs under the server's account, and is not sandboxed.
      </Text>
    </FormDialog>
  );
}
