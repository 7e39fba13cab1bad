import { Button, Group, Modal, Radio, Select, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useCan } from "../api/session";
import { listQuery } from "../library/definitions";
import { ResourceDialog } from "../library/ResourceDialog";
import { useLab } from "./context";
import { stepOfPort } from "./document";

/** A step that reads a resource takes no rows, so a link to it has to say how the data gets there. */
export function LinkDialog({ port, target, onClose }: { port: string; target: string; onClose: () => void }) {
  const { draft } = useLab();
  const source = stepOfPort(port);
  const [from, to] = [source, target].map((id) => draft.outlined.outline.steps.find((step) => step.id === id));
  const output = from?.writes ? from.resource : null;
  const givesRows = Boolean(from?.ports.length);
  const resources = useQuery(listQuery("resource")).data?.map(({ name }) => name) ?? [];
  const mayCreate = useCan("admin");
  const [way, setWay] = useState(output ? "output" : givesRows && to?.resource ? "input" : "none");
  const [existing, setExisting] = useState<string | null>(null);
  const [creating, setCreating] = useState(false);

  function link(resource: string | null | undefined) {
    draft.rewire((wiring) => {
      if (resource) wiring.setResource(target, resource);
      wiring.wait(resource ? wiring.writeResource(port, resource) : source, target);
    });
    onClose();
  }

  if (creating) return <ResourceDialog onClose={() => setCreating(false)} onSaved={link} />;
  const chosen = { output, input: to?.resource, existing }[way];
  return (
    <Modal opened onClose={onClose} title={`How does data get from ${source} to ${target}?`}>
      <Radio.Group value={way} onChange={setWay} aria-label="How data gets there">
        <Stack gap="sm">
          <Radio
            value="output"
            disabled={!output}
            label="The source's output"
            description={output ? `${target} reads ${output}.` : `${source} writes no resource.`}
          />
          <Radio
            value="input"
            disabled={!givesRows || !to?.resource}
            label="The target's input"
            description={
              to?.resource ? `The rows of ${source} are written to ${to.resource}.` : `${target} reads no resource.`
            }
          />
          <Radio
            value="existing"
            disabled={!givesRows || !resources.length}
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
            <Radio value="new" disabled={!givesRows} label="A new resource" description="You describe it next." />
          )}
          <Radio value="none" label="No data" description={`${target} only waits for ${source}.`} />
        </Stack>
      </Radio.Group>
      <Group justify="flex-end" gap="xs" mt="lg">
        <Button variant="default" onClick={onClose}>
          Cancel
        </Button>
        <Button
          disabled={way === "existing" && !existing}
          onClick={() => (way === "new" ? setCreating(true) : link(chosen))}
        >
          Link
        </Button>
      </Group>
    </Modal>
  );
}
