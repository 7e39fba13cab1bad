/** Changes to the graph. They work on steps whose wiring is spelt out, so the order of steps means nothing here. */
import type { Settings } from "../library/forms/schema";
import { type Binding, bindingsOf, canBind, type Direction, withBindings } from "./bindings";
import { mappingOf, type Outlined, type OutlinedStep, omit, pick, stepOfPort, stepsOf, unusedName } from "./document";

export type WiredStep = Settings & { id: string; from: string[]; after: string[] };
export type Blueprint = { uses: string; with?: Settings; id?: string };

const names = (value: unknown) => (value == null ? undefined : [value].flat().map(String));
const linksOf = ({ from, after }: WiredStep) => JSON.stringify([from, after]);

export class Wiring {
  steps: WiredStep[];
  private readonly outlined: Map<string, OutlinedStep>;
  private readonly links = new Map<string, { before: string; written: Settings }>();

  constructor({ document, outline }: Outlined) {
    const written = stepsOf(document);
    if (written.length !== outline.steps.length) throw new Error("Mend the steps in the YAML view first.");
    this.outlined = new Map(outline.steps.map((step) => [step.id, step]));
    this.steps = outline.steps.map(({ id, inputs, waits }, index) => {
      const step = written[index] ?? {};
      return {
        ...(step.id ? {} : { id }),
        ...step,
        id,
        from: names(step.from) ?? inputs,
        after: names(step.after) ?? waits,
      };
    });
    for (const [index, step] of this.steps.entries())
      this.links.set(step.id, { before: linksOf(step), written: pick(written[index] ?? {}, ["from", "after"]) });
  }

  /** How each step whose links have not changed had them written. */
  untouchedLinks(): Record<string, Settings> {
    return Object.fromEntries(
      this.steps.flatMap((step) => {
        const links = this.links.get(step.id);
        return links?.before === linksOf(step) ? [[step.id, links.written]] : [];
      }),
    );
  }

  step(id: string): WiredStep {
    const found = this.steps.find((step) => step.id === id);
    if (!found) throw new Error(`There is no step '${id}' any more.`);
    return found;
  }

  private freeId(wanted: string): string {
    return unusedName(
      wanted,
      this.steps.map(({ id }) => id),
    );
  }

  add({ id, ...blueprint }: Blueprint): WiredStep {
    const step: WiredStep = { id: this.freeId(id ?? blueprint.uses), ...blueprint, from: [], after: [] };
    this.steps.push(step);
    return step;
  }

  /** Puts `step` between a port and whatever took its rows. */
  splice(step: WiredStep, port: string) {
    for (const other of this.steps) other.from = other.from.map((each) => (each === port ? step.id : each));
    step.from = [port];
  }

  /** A step that has all its inputs gives up the last one. */
  feed(port: string, target: string) {
    const step = this.step(target);
    const most = this.outlined.get(target)?.most_inputs ?? Number.POSITIVE_INFINITY;
    if (!step.from.includes(port)) step.from = [...step.from.slice(0, Math.max(most - 1, 0)), port];
  }

  wait(source: string, target: string) {
    const step = this.step(target);
    step.after = [...new Set([...step.after, source])];
  }

  /** What followed a removed step follows what that step followed. */
  remove(id: string) {
    const gone = this.step(id);
    const bridge = gone.from.length === 1 ? gone.from : [];
    this.steps = this.steps.filter((step) => step !== gone);
    for (const step of this.steps) {
      step.from = step.from.flatMap((port) => (stepOfPort(port) === id ? bridge : [port]));
      const earlier = [...gone.after, ...gone.from.map(stepOfPort)];
      step.after = [...new Set(step.after.flatMap((each) => (each === id ? earlier : [each])))];
    }
  }

  rename(id: string, name: string) {
    if (this.steps.some((step) => step.id === name)) throw new Error(`Another step has the id '${name}'.`);
    this.steps = this.steps.map((step) => renamed(step, new Map([[id, name]])));
  }

  /** The copies keep the links among themselves, and lose those to other steps. Returns their ids. */
  paste(copied: WiredStep[]): string[] {
    const ids = new Map<string, string>();
    const taken = this.steps.map(({ id }) => id);
    for (const { id } of copied) ids.set(id, unusedName(id, [...taken, ...ids.values()]));
    for (const step of copied) {
      const from = step.from.filter((port) => ids.has(stepOfPort(port)));
      this.steps.push(renamed({ ...step, from, after: step.after.filter((id) => ids.has(id)) }, ids));
    }
    return [...ids.values()];
  }

  setResource(id: string, resource: string | undefined) {
    const step = this.step(id);
    const settings = {
      ...omit(mappingOf(step.with), resource ? ["path"] : ["resource"]),
      ...(resource && { resource }),
    };
    if (Object.keys(settings).length) step.with = settings;
    else delete step.with;
  }

  private rebind(id: string, direction: Direction, edit: (bindings: Binding[]) => Binding[]) {
    const step = this.step(id);
    const next = withBindings(step, direction, edit(bindingsOf(step, direction)));
    this.steps[this.steps.indexOf(step)] = next as WiredStep;
  }

  bind(id: string, direction: Direction, resource: string) {
    this.rebind(id, direction, (all) =>
      all.some((each) => each.resource === resource) ? all : [...all, { resource }],
    );
  }

  /** The step no longer reads, or no longer writes, this resource. */
  release(id: string, direction: Direction, resource: string) {
    if (!canBind(this.outlined.get(id), direction)) this.setResource(id, undefined);
    else this.rebind(id, direction, (all) => all.filter((each) => each.resource !== resource));
  }

  /** A step that cannot read a resource itself gets a `read` in front of it. */
  readResource(resource: string, target: string) {
    const step = this.outlined.get(target);
    if (canBind(step, "inputs")) this.bind(target, "inputs", resource);
    else if (step?.reads) this.setResource(target, resource);
    else if (step?.most_inputs === 0) throw new Error(`'${target}' takes no rows, so it cannot read a resource.`);
    else this.feed(this.add({ uses: "read", with: { resource } }).id, target);
  }

  /** Likewise with a `write` behind it. Returns the step that writes. */
  writeResource(port: string, resource: string): string {
    const source = stepOfPort(port);
    const step = this.outlined.get(source);
    if (canBind(step, "outputs")) {
      this.bind(source, "outputs", resource);
      return source;
    }
    if (!step?.ports.length) throw new Error(`'${source}' gives no rows, so it cannot write a resource.`);
    if (step.writes) {
      this.setResource(source, resource);
      return source;
    }
    const writer = this.add({ uses: "write", with: { resource } });
    writer.from = [port];
    return writer.id;
  }

  /** Only the steps that the rows at some ports come from. */
  upstreamOf(ports: string[]): WiredStep[] {
    const needed = new Set(ports.map(stepOfPort));
    for (const id of needed) {
      const step = this.outlined.get(id);
      for (const each of [...(step?.inputs ?? []), ...(step?.looks_up ?? [])]) needed.add(stepOfPort(each));
    }
    return this.steps.filter(({ id }) => needed.has(id)).map((step) => ({ ...step, after: [] }));
  }
}

function renamed(step: WiredStep, ids: Map<string, string>): WiredStep {
  const rename = (id: string) => ids.get(id) ?? id;
  const text = JSON.stringify(step).replace(/(?<!\$)(\$\{\s*steps\.)([^.}]+)/g, (_, start, id) => start + rename(id));
  const from = step.from.map((port) => port.replace(/^[^.]+/, rename));
  return { ...JSON.parse(text), id: rename(step.id), from, after: step.after.map(rename) };
}
