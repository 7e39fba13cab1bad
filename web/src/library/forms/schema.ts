/** The part of JSON Schema that settings use. */
export type Schema = {
  type?: string | string[];
  anyOf?: Schema[];
  enum?: unknown[];
  const?: unknown;
  format?: string;
  default?: unknown;
  description?: string;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  propertyNames?: Schema;
  required?: string[];
  "x-interfaces"?: string[];
};
export type Settings = Record<string, unknown>;

/** Which control edits a value. */
export type Form = "text" | "choice" | "switch" | "list" | "mapping" | "fields" | "json";
export type Shape = { form: Form; schema: Schema };

export const isMapping = (value: unknown): value is Settings =>
  typeof value === "object" && value !== null && !Array.isArray(value);
const isLookUp = (value: unknown) => typeof value === "string" && value.includes("${");
export const asText = (value: unknown) =>
  value == null ? "" : typeof value === "object" ? JSON.stringify(value) : String(value);
export const secretLookUp = (name: string) => `\${secrets.${name}}`;

// JavaScript would sort keys that are whole numbers. The server's /drafts routes mark them likewise, invisibly.
export const keptInPlace = (key: string) => key.replace(/^\u2060*(0|[1-9]\d*)$/, "\u2060$&");
export const asWritten = (key: string) => key.replace(/^\u2060(?=\u2060*(0|[1-9]\d*)$)/, "");

export const choicesOf = (schema: Schema) => schema.enum ?? ("const" in schema ? [schema.const] : []);
export const valuesOf = (schema: Schema): Schema =>
  typeof schema.additionalProperties === "object" ? schema.additionalProperties : {};

export function branchesOf(schema: Schema): Schema[] {
  if (schema.anyOf) return schema.anyOf.flatMap(branchesOf);
  if (Array.isArray(schema.type)) return schema.type.flatMap((type) => branchesOf({ ...schema, type }));
  return schema.type === "null" ? [] : [schema];
}

export const takesNull = ({ type, anyOf, enum: choices }: Schema): boolean =>
  anyOf ? anyOf.some(takesNull) : type ? [type].flat().includes("null") : (choices?.includes(null) ?? true);

function formOf(schema: Schema): Form {
  if (choicesOf(schema).length) return "choice";
  if (schema.type === "boolean") return "switch";
  if (schema.type === "array") return "list";
  if (schema.type === "object") return schema.properties ? "fields" : "mapping";
  return "text";
}

/** The ways to fill in a setting. A union's scalars share one text field. */
export function shapesOf(schema: Schema): [Shape, ...Shape[]] {
  const shapes = branchesOf(schema).map((branch) => ({ form: formOf(branch), schema: branch }));
  const texts = shapes.filter(({ form }) => form === "text");
  const text = texts.find((shape) => shape.schema.type === "string") ?? texts.at(-1);
  const scalars: Form[] = ["text", "switch"];
  const [first, ...rest] = shapes.filter((shape) => !text || shape === text || !scalars.includes(shape.form));
  return [first ?? { form: "text", schema: {} }, ...rest];
}

export function fits({ form, schema }: Shape, value: unknown): boolean {
  if (form === "json") return true;
  if (Array.isArray(value)) return form === "list" && value.every((item) => typeof item !== "object");
  if (isMapping(value))
    return form === "mapping" || (form === "fields" && requiredFirst(schema).some(([name]) => name in value));
  if (form === "choice") return choicesOf(schema).includes(value);
  if (form === "switch") return typeof value === "boolean";
  return form === "text" || (form === "list" && !isLookUp(value));
}

/** Text becomes a number only where one is asked for, and only if it would be written the same again. */
export function fromText(text: string, schema: Schema): unknown {
  if (text === "") return undefined;
  const numeric = schema.type === "integer" || schema.type === "number";
  return numeric && Number.isFinite(Number(text)) && String(Number(text)) === text ? Number(text) : text;
}

export function withSetting(settings: Settings, name: string, value: unknown): Settings {
  return Object.fromEntries(Object.entries({ ...settings, [name]: value }).filter(([, each]) => each !== undefined));
}

export type Errors = Record<string, string | undefined>;

/** The messages about what lies under this key, by the rest of their dotted path. */
export function errorsWithin(errors: Errors, key: string): Errors {
  const within = Object.entries(errors).filter(([path]) => path.startsWith(`${key}.`));
  return Object.fromEntries(within.map(([path, message]) => [path.slice(key.length + 1), message]));
}

export const unlessEmpty = <Value extends object>(value: Value) => (Object.keys(value).length ? value : undefined);

export function defaultInWords(schema: Schema): string {
  const value = schema.default;
  if (Array.isArray(value)) return value.join(", ");
  return asText(isMapping(value) ? unlessEmpty(value) : value);
}

export function typeInWords(schema: Schema): string {
  const words = branchesOf(schema).map((branch) => {
    const form = formOf(branch);
    if (form === "choice") return choicesOf(branch).join(" | ");
    if (form === "list") return `list of ${typeInWords(branch.items ?? {})}`;
    if (form === "mapping") return `mapping to ${typeInWords(valuesOf(branch))}`;
    if (form === "fields")
      return `{${requiredFirst(branch)
        .map(([name]) => name)
        .join(", ")}}`;
    const name = String(branch.format ?? branch.type ?? "anything");
    return name.replace("string", "text").replace("-", " ").replace("sql", "SQL");
  });
  return words.join(" or ");
}

export function requiredFirst({ properties = {}, required = [] }: Schema): [string, Schema][] {
  // A schema may require a key that it says nothing more about.
  const undescribed = required.filter((name) => !properties[name]).map((name): [string, Schema] => [name, {}]);
  return [...undescribed, ...Object.entries(properties)].sort(
    ([a], [b]) => Number(required.includes(b)) - Number(required.includes(a)),
  );
}
