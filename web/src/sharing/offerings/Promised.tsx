import type { Schemas } from "../../api/client";
import { requiredFirst, type Schema, typeInWords } from "../../library/forms/schema";
import { exactly, Facts } from "../../monitor/run/Facts";

type Offer = Schemas["Promise"] & { as_of?: string | null };

const withTypes = (columns: Record<string, string> = {}) =>
  Object.entries(columns)
    .map(([name, type]) => `${name} (${type})`)
    .join(", ");

function freshness({ infrastructure, latest, max_age, as_of }: Offer) {
  if (infrastructure) return null;
  if (!latest) return "A snapshot, taken on request";
  // Signed terms state no time: theirs is undefined, where a catalogue's is null.
  const made = as_of ? ` of ${exactly(as_of)}` : as_of === null ? ", of which there is none yet" : "";
  return `A stored result${made}${max_age ? `, at most ${max_age} old` : ""}`;
}

function configInWords(schema: Schema) {
  const inWords = ([name, each]: [string, Schema]) =>
    `${name} (${typeInWords(each)}${schema.required?.includes(name) ? ", required" : ""})`;
  return requiredFirst(schema).map(inWords).join(", ") || "Nothing";
}

/** What an offering commits to. */
export function Promised({ offer }: { offer: Offer }) {
  return (
    <Facts
      of={{
        Needs: withTypes(offer.input),
        Columns: offer.columns?.join(", ") ?? "All that it produces",
        Promises: withTypes(offer.output),
        Freshness: freshness(offer),
        Pseudonyms: offer.linkable
          ? "The same for every contract"
          : !offer.infrastructure
            ? "Different for each contract"
            : null,
        Takes: offer.config && configInWords(offer.config),
      }}
    />
  );
}
