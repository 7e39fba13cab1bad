import type { Schemas } from "../api/client";
import { isMapping, type Settings } from "../library/forms/schema";

/** A workflow as it is written. It may have any mistake, so each part is checked where it is read. */
export type Document = Settings;
type Outline = Schemas["Outline"];
export type OutlinedStep = Schemas["OutlinedStep"];
export type Mistake = Schemas["DraftMistake"];
/** A document with what the planner makes of it. */
export type Outlined = { document: Document; outline: Outline };

export const mappingOf = (value: unknown): Settings => (isMapping(value) ? value : {});
export const mappingsOf = (value: unknown): Settings[] => (Array.isArray(value) ? value.map(mappingOf) : []);
export const stepsOf = (document: Document) => mappingsOf(document.steps);
export const stepOfPort = (port: string) => port.split(".")[0] ?? port;
export const portsOf = ({ id, ports }: OutlinedStep) => ports.map((port) => (port ? `${id}.${port}` : id));

export const pick = (value: Settings, keys: string[]): Settings =>
  Object.fromEntries(Object.entries(value).filter(([key]) => keys.includes(key)));
export const omit = (value: Settings, keys: string[]): Settings =>
  Object.fromEntries(Object.entries(value).filter(([key]) => !keys.includes(key)));

/** Gives `keys` the values in `part`, and leaves every key where it was. */
export const withPart = (value: Settings, keys: string[], part: Settings): Settings => ({
  ...omit(
    value,
    keys.filter((key) => !(key in part)),
  ),
  ...part,
});

export function unusedName(wanted: string, taken: string[]): string {
  let name = wanted;
  for (let number = 2; taken.includes(name); number++) name = `${wanted}_${number}`;
  return name;
}

export const mistakesAt = (mistakes: Mistake[], at: string) =>
  mistakes.filter(({ field }) => field === at || field.startsWith(`${at}.`) || field.startsWith(`${at}[`));

/** The messages by the key just below `at`. Those about `at` itself are under "". */
export function errorsBelow(mistakes: Mistake[], at: string): Record<string, string | undefined> {
  const errors = new Map<string, string>();
  for (const { field, message } of at ? mistakesAt(mistakes, at) : mistakes) {
    const key = field.slice(at.length).replace(/^\./, "").split(/[.[]/)[0] ?? "";
    errors.set(key, errors.has(key) ? `${errors.get(key)} ${message}` : message);
  }
  return Object.fromEntries(errors);
}
