import { Modal, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Schemas } from "../api/client";
import { FormDialog } from "../ui/FormDialog";
import { ErrorNote, Loading } from "../ui/states";
import { fetchStored, storeFromForm } from "./definitions";
import { asText, type Settings, withSetting } from "./forms/schema";

type Props = {
  kind: string;
  /** What titles call it. Default: the kind. */
  noun?: string;
  /** Left out: a new one, which starts as `blank`. */
  name?: string;
  blank?: Settings;
  onClose: () => void;
  onSaved?: (name: string) => void;
  /** The fields for the keys that are this kind's own. */
  children: (settings: Settings, onChange: (settings: Settings) => void, name: string) => ReactNode;
};

/** Creates or edits a small definition. */
export function DefinitionDialog(props: Props) {
  const { kind, noun = kind, name, blank = {}, onClose } = props;
  const stored = useQuery({
    queryKey: ["library", "editable", kind, name],
    queryFn: () => fetchStored(kind, name ?? ""),
    enabled: !!name,
    refetchOnMount: "always",
  });
  if (!name) return <Editor {...props} stored={{ document: blank, text: "" }} />;
  if (stored.data && stored.isFetchedAfterMount) return <Editor {...props} stored={stored.data} />;
  return (
    <Modal opened title={`Edit ${noun} ${name}`} size="lg" onClose={onClose}>
      {stored.error ? <ErrorNote error={stored.error} /> : <Loading />}
    </Modal>
  );
}

function Editor({
  kind,
  noun = kind,
  name: storedName,
  stored,
  onClose,
  onSaved,
  children,
}: Props & { stored: Schemas["Editable"] }) {
  // The draft keeps the version that it began with, so that the server can refuse a stale save.
  const [{ document, text, version }] = useState(stored);
  const [draft, setDraft] = useState(document);
  const { kind: _kind, name: typedName, description, ...settings } = draft;
  const name = asText(typedName);
  const set = (key: string, text: string) => setDraft(withSetting(draft, key, text || undefined));
  const save = () => storeFromForm({ kind, name }, { document: draft, text, version: version ?? 0 });
  return (
    <FormDialog
      title={storedName ? `Edit ${noun} ${storedName}` : `New ${noun}`}
      verb="Save"
      size="lg"
      action={save}
      onClose={onClose}
      onDone={() => {
        onSaved?.(name);
        onClose();
      }}
    >
      {!storedName && (
        <TextInput
          label="Name"
          description="Letters, digits, _ and -."
          required
          data-autofocus
          pattern="[\p{L}\p{N}_][\p{L}\p{N}_\-]*"
          value={name}
          onChange={(event) => set("name", event.target.value)}
        />
      )}
      <TextInput
        label="Description"
        value={asText(description)}
        onChange={(event) => set("description", event.target.value)}
      />
      {children(settings, (next) => setDraft({ kind, name: typedName, description, ...next }), name)}
    </FormDialog>
  );
}
