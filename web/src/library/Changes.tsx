import { Code, Text } from "@mantine/core";
import type { Schemas } from "../api/client";
import { Prose } from "../ui/Prose";
import { Diff } from "./Diff";

const WORDS = { create: "would be created", update: "would change", delete: "would be removed", none: "is unchanged" };

/** What applying would do to each definition, and why a generated workflow holds each load. */
export function Changes({ changes }: { changes: Schemas["Change"][] }) {
  return changes.map(({ kind, name, action, generated_from, diff, note, details = [] }) => (
    <div key={`${kind}/${name}`}>
      <Text size="sm">
        {kind} <b>{name}</b> {WORDS[action]}. <Prose text={note ?? ""} />
      </Text>
      {diff && action === "update" && !generated_from && <Diff text={diff} />}
      {details.length > 0 && (
        <Code block mah={200} tabIndex={0}>
          {details.join("\n")}
        </Code>
      )}
    </div>
  ));
}
