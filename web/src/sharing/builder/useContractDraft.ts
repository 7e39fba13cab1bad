import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../../api/client";
import { mappingOf, mappingsOf } from "../../lab/document";
import { asText, type Errors, type Settings, unlessEmpty, withSetting } from "../../library/forms/schema";

/** The id keeps a hop's form with it when hops are reordered. */
export type Hop = { id: number; offering: string; config: Settings };

let lastId = 0;
export const newHop = (offering: string, config: Settings = {}): Hop => ({ id: ++lastId, offering, config });

/** A contract being edited, and what the parties' catalogues say is wrong with it. */
export function useContractDraft(start: Settings) {
  const [fields, setFields] = useState(start);
  const [hops, setHops] = useState(() =>
    mappingsOf(start.chain).map((hop) => newHop(asText(hop.offering), mappingOf(hop.config))),
  );
  const chain = hops.map(({ offering, config }) => withSetting({ offering }, "config", unlessEmpty(config)));
  const document = withSetting(fields, "chain", unlessEmpty(chain));
  const asked = JSON.stringify({ name: "draft", ...document });
  const [settled] = useDebouncedValue(asked, 300);
  const hasEnds = !!(fields.provider && fields.consumer);
  const check = useQuery({
    queryKey: ["sharing", "check", settled],
    queryFn: () => ask(api.POST("/api/v1/drafts/terms", { body: { document: JSON.parse(settled) } })),
    enabled: hasEnds && settled === asked,
    placeholderData: keepPreviousData,
    retry: false,
  });
  const mistakes = (hasEnds && check.data) || [];
  const errors: Errors = {};
  for (const { field, message } of mistakes) errors[field] = [errors[field], message].join(" ").trim();
  return {
    document,
    hops,
    setHops,
    mistakes,
    errors,
    checking: hasEnds && (settled !== asked || check.isPending || check.isPlaceholderData),
    /** Why it could not be checked, as when a partner is away. */
    unchecked: check.error,
    text: (key: string) => asText(fields[key]),
    set: (key: string, value: unknown) =>
      setFields(withSetting(fields, key, value === "" || value === null ? undefined : value)),
  };
}

export type ContractDraft = ReturnType<typeof useContractDraft>;
