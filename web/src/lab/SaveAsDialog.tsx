import { Text, TextInput } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useState } from "react";
import { ApiError } from "../api/client";
import { store } from "../library/definitions";
import { FormDialog } from "../ui/FormDialog";
import type { Document } from "./document";

const ABOUT = {
  preset: "A preset is this step with its settings. It appears in everyone's palette.",
  template: "A template is a starting point for new workflows. Only you and admins can change it.",
};

export function SaveAsDialog({
  kind,
  content,
  onClose,
}: {
  kind: keyof typeof ABOUT;
  content: Document;
  onClose: () => void;
}) {
  const [name, setName] = useState("");
  const [description, setDescription] = useState("");
  async function save() {
    const document = { ...(description && { description }), ...content };
    await store({ kind, name }, { document, version: 0 }).catch((error) => {
      throw error instanceof ApiError && error.status === 412
        ? new Error(`There is a ${kind} '${name}' already.`)
        : error;
    });
    notifications.show({ color: "teal", message: `Saved the ${kind} ${name}.` });
  }
  return (
    <FormDialog title={`Save as ${kind}`} verb={`Save ${kind}`} action={save} disabled={!name} onClose={onClose}>
      <Text size="sm" c="dimmed">
        {ABOUT[kind]}
      </Text>
      <TextInput
        label="Name"
        required
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value.trim())}
      />
      <TextInput label="Description" value={description} onChange={(event) => setDescription(event.target.value)} />
    </FormDialog>
  );
}
