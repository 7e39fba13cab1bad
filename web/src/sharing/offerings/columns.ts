import { api, ask } from "../../api/client";
import { mappingOf, mappingsOf } from "../../lab/document";
import { fetchSource } from "../../lab/queries";
import { fetchStored } from "../../library/definitions";
import { asText, type Settings } from "../../library/forms/schema";

/** The columns that an offering's workflow gives for its resource. No row comes to the browser. */
export async function fetchColumns({ resource, workflow, params }: Settings): Promise<string[]> {
  const document = workflow
    ? (await fetchStored("workflow", asText(workflow))).document
    : { kind: "workflow", name: "draft", steps: [{ uses: "input" }] };
  const steps = mappingsOf(document.steps).map((step) =>
    resource && step.uses === "input" ? { ...step, with: { resource } } : step,
  );
  const body = { sources: [await fetchSource({ ...document, steps })], params: mappingOf(params), rows: 0 };
  return (await ask(api.POST("/api/v1/previews", { body }))).columns.map(({ name }) => name);
}
