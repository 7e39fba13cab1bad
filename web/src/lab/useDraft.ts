import { notifications } from "@mantine/notifications";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useCallback, useRef, useState } from "react";
import { api, ask } from "../api/client";
import { queries } from "../api/queries";
import { type Settings, withSetting } from "../library/forms/schema";
import { type Document, type Outlined, stepsOf } from "./document";
import { Wiring } from "./edits";
import { fetchOutlined, outlineKey, pause } from "./queries";
import type { Source, Subject } from "./subject";

/** Until `isEdited`, the document is just what the source says. */
type Entry = { document: Document; source: Source; isEdited: boolean };
type History = { past: Entry[]; present: Entry; future: Entry[]; field?: string };

const MOST_UNDOS = 200;
const NOTHING: Outlined = { document: {}, outline: { steps: [], mistakes: [], fire_times: [], services: {} } };

export type Draft = ReturnType<typeof useDraft>;

const takesRequests = (steps: Settings[]) => steps.some(({ uses }) => uses === "listen" || uses === "subscribe");

/** The mode comes and goes with the step that takes requests, since neither is valid without the other. */
function withSteps(document: Document, steps: Settings[]): Document {
  const [before, after] = [stepsOf(document), steps].map(takesRequests);
  return { ...(before === after ? document : withSetting(document, "mode", after ? "realtime" : undefined)), steps };
}

/** The document, which is the editor's one state, with its history and the planner's view of it. */
export function useDraft(opened: Subject) {
  const first = { document: opened.document, source: opened.source, isEdited: !opened.source.text };
  const [history, setHistory] = useState<History>({ past: [], present: first, future: [] });
  const latest = useRef(history);
  const rewirings = useRef(Promise.resolve());
  const { document, source, isEdited } = history.present;
  const outlined = useQuery<Outlined>({
    queryKey: outlineKey(document),
    queryFn: ({ signal }) => pause(history.field ? 150 : 0, signal).then(() => fetchOutlined(document)),
    placeholderData: keepPreviousData,
    staleTime: 30_000,
  });
  // The canvas stays as it was while the server cannot be reached.
  const [known, setKnown] = useState(NOTHING);
  if (outlined.data && outlined.data !== known) setKnown(outlined.data);

  const move = useCallback((next: History) => {
    latest.current = next;
    setHistory(next);
  }, []);

  /** Changes to the same `field`, one after another, are undone together. */
  const change = useCallback(
    (edit: (document: Document) => Document, field?: string, source?: Source) => {
      const { past, present, field: last } = latest.current;
      const kept = field && field === last ? past : [...past.slice(1 - MOST_UNDOS), present];
      const next = { document: edit(present.document), source: source ?? present.source, isEdited: !source };
      move({ past: kept, present: next, future: [], field });
    },
    [move],
  );

  async function rewireNow(edit: (wiring: Wiring) => void): Promise<void> {
    const before = latest.current.present.document;
    const wiring = new Wiring(queries.getQueryData<Outlined>(outlineKey(before)) ?? (await fetchOutlined(before)));
    edit(wiring);
    const keep_ids = stepsOf(before).flatMap(({ id }) => (id ? [String(id)] : []));
    const body = { document: withSteps(before, wiring.steps), keep_ids, keep_links: wiring.untouchedLinks() };
    const after = await fetchOutlined((await ask(api.POST("/api/v1/drafts/tidy", { body }))).document);
    // Whatever was typed in the meantime must not be lost.
    if (latest.current.present.document !== before) return rewireNow(edit);
    queries.setQueryData(outlineKey(after.document), after);
    change(() => after.document);
  }

  /** The server finds the shortest way to write the new graph, so these changes take turns. */
  function rewire(edit: (wiring: Wiring) => void): Promise<void> {
    rewirings.current = rewirings.current
      .then(() => rewireNow(edit))
      .catch(({ message }: Error) => void notifications.show({ color: "red", title: "That did not work", message }));
    return rewirings.current;
  }

  function undo() {
    const { past, present, future } = latest.current;
    const previous = past.at(-1);
    if (previous) move({ past: past.slice(0, -1), present: previous, future: [present, ...future] });
  }

  function redo() {
    const { past, present, future } = latest.current;
    if (future[0]) move({ past: [...past, present], present: future[0], future: future.slice(1) });
  }

  return {
    document,
    source,
    isEdited,
    /** It can be a moment behind `document`. */
    outlined: known,
    loaded: known !== NOTHING,
    error: outlined.error,
    canUndo: history.past.length > 0,
    canRedo: history.future.length > 0,
    /** The document, once the changes that are under way have arrived. */
    settled: () => rewirings.current.then(() => latest.current.present),
    change,
    rewire,
    undo,
    redo,
  };
}
