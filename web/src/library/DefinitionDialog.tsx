import { Modal, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { ApiError, api, ask } from "../api/client";
import { FormDialog } from "../ui/FormDialog";
import { ErrorNote, Loading } from "../ui/states";
import { definitionQuery } from "./definitions";
import { asText, type Settings, withSetting } from "./forms/schema";

type Props = {
  kind: string;
  /** Left out: a new one, which starts as `blank`. */
  name?: string;
  blank?: Settings;
  onClose: () => void;
  onSaved?: (name: string) => void;
  /** The fields for the keys that are this kind's own. */
  children: (settings: Settings, onChange: (settings: Settings) => void) => ReactNode;
};

/** Creates or edits a small definition. */
export function DefinitionDialog(props: Props) {
  const { kind, name, blank = {}, onClose } = props;
  const stored = useQuery({
    ...definitionQuery({ kind, name: name ?? "" }),
    enabled: !!name,
    refetchOnMount: "always",
  });
  if (!name) return <Editor {...props} document={{ ...blank, version: 0 }} />;
  if (stored.data && stored.isFetchedAfterMount) return <Editor {...props} document={stored.data} />;
  return (
    <Modal opened title={`Edit ${kind} ${name}`} size="lg" onClose={onClose}>
      {stored.error ? <ErrorNote error={stored.error} /> : <Loading />}
    </Modal>
  );
}

function Editor({ kind, name: storedName, document, onClose, onSaved, children }: Props & { document: Settings }) {
  // The draft keeps the version that it began with, so that the server can refuse a stale save.
  const [draft, setDraft] = useState(document);
  const { kind: _kind, name: typedName, description, version, ...settings } = draft;
  const name = asText(typedName);
  const set = (key: string, text: string) => setDraft(withSetting(draft, key, text || undefined));
  const save = () =>
    ask(api.PUT("/api/v1/definitions/{kind}/{name}", { params: { path: { kind, name } }, body: draft })).catch(
      (error) => {
        const taken = !storedName && error instanceof ApiError && error.status === 412;
        throw taken ? new Error(`The name '${name}' is taken by another ${kind}.`) : error;
      },
    );
  return (
    <FormDialog
      title={storedName ? `Edit ${kind} ${storedName}` : `New ${kind}`}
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
      {children(settings, (next) => setDraft({ kind, name: typedName, description, ...next, version }))}
    </FormDialog>
  );
}
