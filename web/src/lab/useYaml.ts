import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, ask } from "../api/client";
import { fetchSource, pause } from "./queries";
import type { Draft } from "./useDraft";

export type Yaml = ReturnType<typeof useYaml>;

/** The document as text. What is typed stays `unread` until it parses, and only then becomes the document. */
export function useYaml(draft: Draft, shown: boolean) {
  const [unread, type] = useState<string>();
  const [notes, setNotes] = useState<string[]>([]);
  const written = useQuery({
    queryKey: ["lab", "source", JSON.stringify(draft.document)],
    queryFn: () => fetchSource(draft.document),
    enabled: shown && draft.typed === undefined,
    placeholderData: keepPreviousData,
  });
  const parsed = useQuery({
    queryKey: ["lab", "parse", unread],
    queryFn: ({ signal }) =>
      pause(200, signal).then(() => ask(api.POST("/api/v1/drafts/parse", { body: { text: unread ?? "" } }))),
    enabled: unread !== undefined,
    gcTime: 0,
  });
  useEffect(() => {
    const read = parsed.data;
    if (unread === undefined || !read) return;
    draft.change(() => read.document, "yaml", unread);
    setNotes(read.notes);
    type((latest) => (latest === unread ? undefined : latest));
  }, [unread, parsed.data, draft.change]);
  const own = unread ?? draft.typed;
  return {
    text: own ?? written.data?.text ?? "",
    /** False while the text is still that of an earlier document. */
    current: own !== undefined || (written.isSuccess && !written.isPlaceholderData),
    isUnread: unread !== undefined,
    error: unread === undefined ? written.error : parsed.error,
    notes: own === undefined ? [] : notes,
    type,
    discard: () => type(undefined),
  };
}
