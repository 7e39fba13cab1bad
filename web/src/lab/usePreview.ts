import { skipToken, useQueries } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { asWritten } from "../library/forms/schema";
import { upload } from "../monitor/RunDialog";
import { type Sample, useLab } from "./context";
import { type Document, mappingOf, mappingsOf, mistakesAt, type Outlined, pick } from "./document";
import { Wiring } from "./edits";
import { fetchSource, pause } from "./queries";

/** What it takes to show the rows at a port. Mistakes in other steps do not stand in its way. */
export function needsOf(outlined: Outlined, port: string) {
  const { document, outline } = outlined;
  const steps = new Wiring(outlined).upstreamOf([port]);
  // An `input` without a place reads the resource that a trigger watches.
  const triggers = mappingsOf(document.triggers).filter(({ change }) => change);
  const ids = steps.map(({ id }) => id);
  const isLive = ({ uses }: Document) => uses === "listen" || uses === "subscribe";
  const inputs = steps.filter((step) => step.uses === "input" || isLive(step));
  const kept = pick(document, steps.some(isLive) ? ["params", "mode"] : ["params"]);
  return {
    document: { kind: "workflow", name: document.name || "draft", ...kept, triggers, steps },
    inputs: inputs.map(({ id, with: settings }) => ({
      id,
      required: !(triggers.length || ["path", "resource", "example"].some((key) => mappingOf(settings)[key])),
    })),
    broken: outline.steps.find(
      ({ id }, index) => ids.includes(id) && mistakesAt(outline.mistakes, `steps[${index}]`).length,
    )?.id,
  };
}

/** An upload is used once, so each preview sends its files again. */
async function send(answers: Sample["params"]) {
  const files: Record<string, Schemas["Upload"]> = {};
  for (const [name, value] of Object.entries(answers)) if (value instanceof File) files[name] = await upload(value);
  return files;
}

async function fetchPreview(document: Document, step: string, { files, params }: Sample, rows: number) {
  const texts = Object.fromEntries(Object.entries(params).filter(([, value]) => value && typeof value === "string"));
  const sources = [await fetchSource(document)];
  const body = { sources, step, rows, inputs: await send(files), params: { ...texts, ...(await send(params)) } };
  return ask(api.POST("/api/v1/previews", { body }));
}

const only = <Value>(values: Record<string, Value>, keys: string[]) =>
  Object.fromEntries(Object.entries(values).filter(([key]) => keys.includes(key)));
const fingerprint = (answers: Sample["params"]) =>
  Object.entries(answers).map(([name, value]) => [
    name,
    value instanceof File ? [value.name, value.size, value.lastModified] : value,
  ]);

/** The first rows at each port. A query is idle while a sample file is lacking or a step on the way has a mistake. */
export function usePreviews(ports: string[], rows: number) {
  const { draft, sample } = useLab();
  return useQueries({
    queries: ports.map((port) => {
      const { document, inputs, broken } = needsOf(draft.outlined, port);
      const files = only(
        sample.files,
        inputs.map(({ id }) => id),
      );
      const params = only(sample.params, Object.keys(mappingOf(draft.outlined.document.params)).map(asWritten));
      const ready = !broken && inputs.every(({ id, required }) => !required || files[id]);
      return {
        queryKey: ["lab", "preview", JSON.stringify(document), port, rows, fingerprint(files), fingerprint(params)],
        queryFn: ready
          ? ({ signal }: { signal: AbortSignal }) =>
              pause(300, signal).then(() => fetchPreview(document, port, { files, params }, rows))
          : skipToken,
        staleTime: 60_000,
        // Rows may be personal data, so they do not linger.
        gcTime: rows ? 0 : 60_000,
        refetchOnWindowFocus: false,
      };
    }),
  });
}
