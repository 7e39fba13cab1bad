import { useQuery } from "@tanstack/react-query";
import { createContext, useContext, useState } from "react";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { type Errors, type Schema, secretLookUp } from "./schema";

/** `undefined` stands for a setting that is left out. */
export type ControlProps = {
  label: string;
  schema: Schema;
  value: unknown;
  onChange: (value: unknown) => void;
  placeholder?: string;
  required?: boolean;
  /** Messages about its own fields. */
  errors?: Errors;
};

export const FormContext = createContext({ columns: [] as string[], readOnly: false, lookUps: true });

const DATE_PATTERNS = ["yyyy-MM-dd", "dd/MM/yyyy", "MM/dd/yyyy", "yyyy-MM-dd HH:mm:ss", "yyyy-MM-dd'T'HH:mm:ss'Z'"];

const placements = ({ scheduler, workers }: Schemas["Cluster"]) => [
  ...workers.map(({ name }) => name),
  ...workers.flatMap(({ labels = [] }) => labels.map((label) => `label:${label}`)),
  ...(scheduler ? ["least_load", "fewest_workflows"] : []),
];

/** What a field of this format offers. Null if it is plain text. */
export function useSuggestions({ format = "", "x-interfaces": interfaces }: Schema): string[] | null {
  const { columns } = useContext(FormContext);
  const seesSecrets = useCan("designer");
  const stored = ["resource", "workflow", "secret", "entity", "schedule", "pool", "worker"].includes(format);
  const names = useQuery({
    queryKey: ["suggestions", format, interfaces],
    enabled: stored && (format !== "secret" || seesSecrets),
    queryFn: async () => {
      if (format === "secret") return (await ask(api.GET("/api/v1/secrets"))).map(({ name }) => secretLookUp(name));
      if (format === "worker") return placements(await ask(api.GET("/api/v1/workers")));
      if (interfaces) {
        const resources = await ask(api.GET("/api/v1/library/resources"));
        return resources.filter((each) => interfaces.includes(each.interface)).map(({ name }) => name);
      }
      const listed = await ask(api.GET("/api/v1/definitions/{kind}", { params: { path: { kind: format } } }));
      return listed.map(({ name }) => name);
    },
  });
  if (stored) return [...new Set(names.data)];
  if (format === "column") return [...new Set(columns)];
  return format === "date-pattern" ? DATE_PATTERNS : null;
}

/** Half-typed input that no value can hold yet. It starts afresh when the value changes elsewhere, as by an undo. */
export function useDraft<Draft>(value: unknown, toDraft: () => Draft, toValue: (draft: Draft) => unknown) {
  const [draft, setDraft] = useState(toDraft);
  const current = JSON.stringify(value);
  const [seen, setSeen] = useState(current);
  if (seen !== current) {
    setSeen(current);
    if (JSON.stringify(toValue(draft)) !== current) setDraft(toDraft());
  }
  return [draft, setDraft] as const;
}
