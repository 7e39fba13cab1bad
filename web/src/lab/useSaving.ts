import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { ApiError } from "../api/client";
import { fetchStored, store } from "../library/definitions";
import { asText } from "../library/forms/schema";
import { type Document, mappingsOf, stepsOf } from "./document";
import { openSubject, type Subject, storedForm } from "./subject";
import type { Draft } from "./useDraft";

export type Saving = ReturnType<typeof useSaving>;

function obstacleTo(document: Document, saved: Subject): string | undefined {
  if (!document.name) return "Give it a name to save it.";
  if (saved.version && document.name !== saved.document.name) return `Its name must stay ${saved.document.name}.`;
  if (mappingsOf(document.triggers).some((trigger) => "cron" in trigger && !trigger.cron))
    return "Fill in the schedule, or switch it off.";
  if (mappingsOf(document.triggers).some((trigger) => Object.values(trigger)[0] === ""))
    return "Fill in each trigger, or remove it.";
  return stepsOf(document).length ? undefined : "Add a step to save it.";
}

export function useSaving(opened: Subject, draft: Draft, isUnread: boolean) {
  const [saved, setSaved] = useState(opened);
  const [stale, setStale] = useState<{ message: string; version: number }>();
  const name = asText(saved.document.name);

  const saving = useMutation({
    meta: { inline: true },
    mutationFn: async (basedOn: number) => {
      const { document, source } = await draft.settled();
      const version = await store(
        { kind: saved.kind, name: asText(document.name) },
        { document: storedForm(saved.kind, document, source.document), text: source.text, version: basedOn },
      );
      setSaved({ ...saved, document, source, version });
      setStale(undefined);
    },
    onError: async (error) => {
      const clash = error instanceof ApiError && error.status === 412;
      if (clash && saved.version) {
        const current = await fetchStored(saved.kind, name).catch(() => undefined);
        return setStale({ message: error.message, version: current?.version ?? 0 });
      }
      const message = clash ? "Another workflow has this name. Choose a different one." : error.message;
      notifications.show({ color: "red", title: "Not saved", message, style: { whiteSpace: "pre-wrap" } });
    },
  });

  /** The draft that this replaces is one undo away. */
  const reload = useMutation({
    mutationFn: async () => {
      const current = await openSubject(saved.kind, name);
      draft.change(() => current.document, undefined, current.source);
      setSaved(current);
      setStale(undefined);
    },
  });

  return {
    saved,
    name,
    stale,
    dirty:
      isUnread ||
      draft.source.text !== saved.source.text ||
      JSON.stringify(draft.document) !== JSON.stringify(saved.document),
    obstacle: isUnread ? "The YAML is not valid yet." : obstacleTo(draft.document, saved),
    isPending: saving.isPending,
    save: (onSuccess?: () => void) => saving.mutate(saved.version, { onSuccess }),
    overwrite: () => saving.mutate(stale?.version ?? saved.version),
    reload: () => reload.mutate(),
    keepEditing: () => setStale(undefined),
  };
}
