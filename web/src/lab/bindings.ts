/** The resources that a program is bound to. They are written on its step beside `with`, or in it. */
import { asText, isMapping, type Settings, unlessEmpty, withSetting } from "../library/forms/schema";
import { mappingOf, type OutlinedStep } from "./document";

export const DIRECTIONS = ["inputs", "outputs"] as const;
export type Direction = (typeof DIRECTIONS)[number];
export type Binding = { resource: string; alias?: string };

export function bindingsOf(step: Settings, direction: Direction): Binding[] {
  return [step[direction] ?? mappingOf(step.with)[direction] ?? []]
    .flat()
    .map((entry) =>
      isMapping(entry) ? { resource: asText(entry.resource), alias: asText(entry.as) } : { resource: asText(entry) },
    );
}

/** They stay where they were written. */
export function withBindings(step: Settings, direction: Direction, bindings: Binding[]): Settings {
  const entries = unlessEmpty(bindings.map(({ resource, alias }) => (alias ? { resource, as: alias } : resource)));
  const settings = mappingOf(step.with);
  if (direction in step || !(direction in settings)) return withSetting(step, direction, entries);
  return withSetting(step, "with", unlessEmpty(withSetting(settings, direction, entries)));
}

export const canBind = (step: OutlinedStep | undefined, direction: Direction) => !!step?.bound?.[direction];

/** What a step reads or writes, be it a program or a step such as `read`. */
export function resourcesOf(step: OutlinedStep | undefined, direction: Direction): string[] {
  const own = direction === "inputs" ? step?.reads : step?.writes;
  return [...new Set(step?.bound?.[direction] ?? (own && step?.resource ? [step.resource] : []))];
}
