import { type Edge, MarkerType, type Node } from "@xyflow/react";
import type { Schemas } from "../api/client";
import { layOut, type Position } from "../graph/layout";
import { asText } from "../library/forms/schema";
import { plural } from "../ui/format";
import { DIRECTIONS, resourcesOf } from "./bindings";
import { mappingOf, mistakesAt, type Outlined, type OutlinedStep, portsOf, stepOfPort, stepsOf } from "./document";

export const SIZE = { width: 232, height: 56 };
const RESOURCE = "resource:";

export type StepData = { step: OutlinedStep; uses: string; summary: string; mistakes: string[] };
export type LabNode = Node<StepData, "step"> | Node<{ name: string }, "resource">;
/** `port` is whose rows flow along it, if any do. */
export type Link = { kind: "rows" | "wait" | "look-up" | "input" | "output"; port?: string };
export type LabEdge = Edge<Link>;
export type Graph = { nodes: LabNode[]; edges: LabEdge[] };

export const resourceId = (name: string) => RESOURCE + name;
export const resourceOf = (id: string) => (id.startsWith(RESOURCE) ? id.slice(RESOURCE.length) : undefined);

/** A step without outputs has one handle too, from which others can wait for it. */
export const handlesOf = (step: OutlinedStep) => (step.ports.length ? portsOf(step) : [step.id]);

function summaryOf(value: unknown): string {
  if (Array.isArray(value)) return value.map((each) => asText(mappingOf(each).table ?? each)).join(", ");
  return Object.keys(mappingOf(value)).join(", ") || asText(value);
}

/** `loose` are resources that are on the canvas although no step uses them yet. */
export function graphOf({ document, outline }: Outlined, loose: string[]): Graph {
  const written = stepsOf(document);
  const handles = new Map(outline.steps.map((step) => [step.id, handlesOf(step)]));
  const writes = new Map(outline.steps.map((step) => [step.id, resourcesOf(step, "outputs")]));
  const box = { position: { x: 0, y: 0 }, ...SIZE, measured: SIZE };
  const nodes: LabNode[] = [];
  const edges = new Map<string, LabEdge>();

  function link(kind: Link["kind"], source: string, target: string, label?: string, port?: string) {
    const id = `${kind} ${port ?? source} ${target}`;
    const own = handles.get(source);
    edges.set(id, {
      id,
      source,
      target,
      sourceHandle: port && own?.includes(port) ? port : own?.[0],
      label,
      data: { kind, port },
      className: `lab-edge-${kind}`,
      ariaLabel: `${kind} from ${port ?? source} to ${target}`,
      markerEnd: { type: MarkerType.ArrowClosed, color: "#868e96" },
      selectable: kind !== "look-up",
    });
  }

  for (const [index, step] of outline.steps.entries()) {
    const { uses, with: settings, description } = written[index] ?? {};
    const mistakes = mistakesAt(outline.mistakes, `steps[${index}]`).map(({ message }) => message);
    const summary = asText(description) || summaryOf(Object.values(mappingOf(settings))[0]);
    const data = { step, uses: asText(uses), summary, mistakes };
    nodes.push({ ...box, id: step.id, type: "step", data, ariaLabel: `Step ${step.id}` });
    for (const [place, port] of step.inputs.entries())
      link("rows", stepOfPort(port), step.id, step.inputs.length > 1 ? `input ${place + 1}` : undefined, port);
    // A wait for the step that writes this one's resource is drawn already, through that resource.
    const reads = resourcesOf(step, "inputs");
    const feeds = (id: string) => reads.some((name) => writes.get(id)?.includes(name));
    for (const id of step.waits) if (!feeds(id)) link("wait", id, step.id, "then");
    for (const id of step.looks_up) if (handles.has(id)) link("look-up", id, step.id, "look-up");
    for (const name of reads) link("input", resourceId(name), step.id, "input");
    for (const name of resourcesOf(step, "outputs")) link("output", step.id, resourceId(name), "output");
  }
  const used = outline.steps.flatMap((step) => DIRECTIONS.flatMap((direction) => resourcesOf(step, direction)));
  for (const name of new Set([...used, ...loose]))
    nodes.push({ ...box, id: resourceId(name), type: "resource", data: { name }, ariaLabel: `Resource ${name}` });
  return { nodes, edges: [...edges.values()] };
}

/** From top to bottom, as in the document: that is what fits between the palette and the form. */
export function arrange({ nodes, edges }: Graph): Map<string, Position> {
  const ids = nodes.map(({ id }) => id);
  return new Map([...layOut(ids, edges)].map(([id, { x, y }]) => [id, { x: y * 3, y: x * 0.42 }]));
}

export function rowsAlong({ data, source }: LabEdge, run: Schemas["Run"] | undefined): string | undefined {
  const step = data?.port ? run?.steps?.find(({ id }) => id === source) : undefined;
  const rows = step?.ports?.[data?.port?.slice(source.length + 1) ?? ""] ?? step?.rows_out;
  return rows == null ? undefined : plural(rows, "row");
}
