/** Workflows and templates are both edited as a workflow's document. */

import { fetchStored } from "../library/definitions";
import { type Document, mappingOf, omit, pick } from "./document";

export type Kind = "workflow" | "template";
export type Subject = {
  kind: Kind;
  document: Document;
  /** 0 until it is first saved. */
  version: number;
  owner?: string | null;
  source: Source;
};
/** The YAML that was last opened or typed, and what it says. Other edits are written into it. */
export type Source = { text: string; document: Document };

export async function openSubject(kind: Kind, name: string): Promise<Subject> {
  const { document, version, owner, text } = await fetchStored(kind, name);
  return { kind, document: editedForm(kind, document), version: version ?? 0, owner, source: { text, document } };
}

export async function newSubject(template: string | null): Promise<Subject> {
  const stored = template ? await fetchStored("template", template) : undefined;
  const document = { kind: "workflow", name: "", steps: [], ...mappingOf(stored?.document.workflow) };
  return { kind: "workflow", document, version: 0, source: { text: "", document: {} } };
}

export function editedForm(kind: Kind, stored: Document): Document {
  if (kind === "workflow") return stored;
  const workflow = omit(mappingOf(stored.workflow), ["description"]);
  return { kind: "workflow", ...pick(stored, ["name", "description"]), ...workflow };
}

/** `source` is the stored form that the document was edited from, with what the editor does not show. */
export function storedForm(kind: Kind, document: Document, source: Document): Document {
  // The steps are the longest part, and read best at the end.
  if (kind === "workflow") return { ...omit(document, ["steps"]), ...pick(document, ["steps"]) };
  const before = mappingOf(source.workflow);
  const own = omit(document, ["kind", "name", "description"]);
  return {
    ...omit(source, ["name", "description", "workflow"]),
    ...pick(document, ["name", "description"]),
    workflow: { ...pick(before, ["description", ...Object.keys(own)]), ...own },
  };
}
