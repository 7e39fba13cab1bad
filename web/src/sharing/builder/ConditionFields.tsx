import { NumberInput, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import type { ContractDraft } from "./useContractDraft";

export function ConditionFields({ draft: { text, set, errors } }: { draft: ContractDraft }) {
  const bound = (key: string) => ({
    value: text(key),
    error: errors[key],
    onChange: (event: { target: { value: string } }) => set(key, event.target.value),
  });
  // A date field would lose the time of a moment that was written in YAML.
  const moment = (key: string) => ({ ...bound(key), type: text(key).length > "2027-01-31".length ? "text" : "date" });
  return (
    <>
      <Textarea
        label="Purpose"
        description="What the consumer may use the data for."
        autosize
        minRows={2}
        {...bound("purpose")}
      />
      <SimpleGrid cols={2} spacing="xs">
        <TextInput label="Valid from" {...moment("valid_from")} />
        <TextInput label="Valid until" {...moment("valid_until")} />
      </SimpleGrid>
      <NumberInput
        label="Use limit"
        description="How often rows may leave the provider."
        placeholder="None"
        min={1}
        allowDecimal={false}
        hideControls
        {...bound("max_uses")}
        onChange={(uses) => set("max_uses", uses)}
      />
      <SimpleGrid cols={2} spacing="xs">
        <TextInput label="Warning" description="When a hop is late." placeholder="1m" {...bound("warn_after")} />
        <TextInput label="Deadline" description="When a hop fails." placeholder="3d" {...bound("deadline")} />
      </SimpleGrid>
    </>
  );
}
