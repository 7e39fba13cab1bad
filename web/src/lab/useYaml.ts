import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { api, ask } from "../api/client";
import { fetchSource, pause } from "./queries";
import { editedForm, type Kind, storedForm } from "./subject";
import type { Draft } from "./useDraft";

export type Yaml = ReturnType<typeof useYaml>;

/** The document as text. What is typed stays `unread` until it parses, and only then becomes the document. */
export function useYaml(kind: Kind, draft: Draft, shown: boolean) {
  const [unread, type] = useState<string>();
  const { document, source, isEdited } = draft;
  const written = useQuery({
    queryKey: ["lab", "source", JSON.stringify(document), source.text],
    queryFn: () => fetchSource(storedForm(kind, document, source.document), source.text),
    enabled: shown && isEdited,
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
    draft.change(() => editedForm(kind, read.document), "yaml", { text: unread, document: read.document });
    type((latest) => (latest === unread ? undefined : latest));
  }, [kind, unread, parsed.data, draft.change]);
  const own = unread ?? (isEdited ? undefined : source.text);
  return {
    text: own ?? written.data?.text ?? "",
    /** False while the text is still that of an earlier document. */
    current: own !== undefined || (written.isSuccess && !written.isPlaceholderData),
    isUnread: unread !== undefined,
    error: unread === undefined ? written.error : parsed.error,
    type,
    discard: () => type(undefined),
  };
}
