import { Button, Checkbox, Group, Modal, Radio, Select, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useCan } from "../api/session";
import { listQuery } from "../library/definitions";
import { ResourceDialog } from "../library/ResourceDialog";
import { canBind, resourcesOf } from "./bindings";
import { useLab } from "./context";
import { stepOfPort } from "./document";

/** Where no rows can flow along a link, it has to say how the data gets there. */
export function LinkDialog({ port, target, onClose }: { port: string; target: string; onClose: () => void }) {
  const { draft } = useLab();
  const source = stepOfPort(port);
  const [from, to] = [source, target].map((id) => draft.outlined.outline.steps.find((step) => step.id === id));
  const [outputs, inputs] = [resourcesOf(from, "outputs"), resourcesOf(to, "inputs")];
  const canWrite = Boolean(from?.ports.length) || canBind(from, "outputs");
  const resources = useQuery(listQuery("resource")).data?.map(({ name }) => name) ?? [];
  const mayCreate = useCan("admin");
  const [way, setWay] = useState(outputs.length ? "output" : canWrite && inputs.length ? "input" : "none");
  const [existing, setExisting] = useState<string | null>(null);
  const [creating, setCreating] = useState(false);
  const [ticked, setTicked] = useState<string[]>();

  function link(names: string[]) {
    draft.rewire((wiring) => {
      if (!names.length) wiring.wait(source, target);
      for (const name of names) {
        wiring.readResource(name, target);
        wiring.wait(wiring.writeResource(port, name), target);
      }
    });
    onClose();
  }

  if (creating) return <ResourceDialog onClose={() => setCreating(false)} onSaved={(name) => link([name])} />;
  const offered = { output: outputs, input: inputs, existing: existing ? [existing] : [] }[way] ?? [];
  // Steps such as `read` and `write` have one resource only.
  const takesOne = to?.reads || from?.writes;
  const chosen = (ticked ?? offered).slice(takesOne ? -1 : 0);
  const choice = offered.length > 1 && (
    <Checkbox.Group ml={32} aria-label="Resources" value={chosen} onChange={setTicked}>
      <Stack gap={6}>
        {offered.map((name) => (
          <Checkbox key={name} value={name} label={name} />
        ))}
      </Stack>
    </Checkbox.Group>
  );
  const choose = (next: string) => {
    setWay(next);
    setTicked(undefined);
  };
  return (
    <Modal opened onClose={onClose} title={`How does data get from ${source} to ${target}?`}>
      <Radio.Group value={way} onChange={choose} aria-label="How data gets there">
        <Stack gap="sm">
          <Radio
            value="output"
            disabled={!outputs.length}
            label="The source's output"
            description={outputs.length ? `${target} reads ${outputs.join(", ")}.` : `${source} writes no resource.`}
          />
          {way === "output" && choice}
          <Radio
            value="input"
            disabled={!canWrite || !inputs.length}
            label="The target's input"
            description={inputs.length ? `${source} writes to ${inputs.join(", ")}.` : `${target} reads no resource.`}
          />
          {way === "input" && choice}
          <Radio
            value="existing"
            disabled={!canWrite || !resources.length}
            label="An existing resource"
            description="One writes it, and the other reads it."
          />
          {way === "existing" && (
            <Select
              ml={32}
              aria-label="Resource"
              placeholder="Choose one"
              searchable
              data={resources}
              value={existing}
              onChange={setExisting}
            />
          )}
          {mayCreate && (
            <Radio value="new" disabled={!canWrite} label="A new resource" description="You describe it next." />
          )}
          <Radio value="none" label="No data" description={`${target} only waits for ${source}.`} />
        </Stack>
      </Radio.Group>
      <Group justify="flex-end" gap="xs" mt="lg">
        <Button variant="default" onClick={onClose}>
          Cancel
        </Button>
        <Button
          disabled={!["new", "none"].includes(way) && !chosen.length}
          onClick={() => (way === "new" ? setCreating(true) : link(chosen))}
        >
          Link
        </Button>
      </Group>
    </Modal>
  );
}
