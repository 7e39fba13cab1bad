/** Workflows and templates are both edited as a workflow's document. */
import { unlessEmpty } from "../library/forms/schema";
import { type Document, mappingOf, omit, pick } from "./document";
import { fetchStored } from "./queries";

export type Kind = "workflow" | "template";
export type Subject = {
  kind: Kind;
  document: Document;
  /** 0 until it is first saved. */
  version: number;
  owner?: string | null;
  notes: string[];
  /** Of a template: what the workflows made from it start with as their description. */
  inherited?: Document;
};

export async function openSubject(kind: Kind, name: string): Promise<Subject> {
  const { document, version, owner, notes } = await fetchStored(kind, name);
  const subject = { kind, document, version: version ?? 0, owner, notes };
  if (kind === "workflow") return subject;
  const workflow = mappingOf(document.workflow);
  return {
    ...subject,
    document: { kind: "workflow", ...pick(document, ["name", "description"]), ...omit(workflow, ["description"]) },
    inherited: unlessEmpty(pick(workflow, ["description"])),
  };
}

export async function newSubject(template: string | null): Promise<Subject> {
  const stored = template ? await fetchStored("template", template) : undefined;
  const document = { kind: "workflow", name: "", steps: [], ...mappingOf(stored?.document.workflow) };
  return { kind: "workflow", document, version: 0, notes: stored?.notes ?? [] };
}

export function storedForm({ kind, inherited }: Subject, document: Document): Document {
  if (kind === "template")
    return {
      ...pick(document, ["description"]),
      workflow: { ...inherited, ...omit(document, ["kind", "name", "description"]) },
    };
  // The steps are the longest part, and read best at the end.
  return { ...omit(document, ["steps"]), ...pick(document, ["steps"]) };
}
