import { Accordion, NativeSelect, Stack, Textarea, TextInput, Title } from "@mantine/core";
import { asText, withSetting } from "../library/forms/schema";
import { Attributes } from "./Attributes";
import { useLab } from "./context";
import { errorsBelow } from "./document";
import { KeysForm } from "./fields";
import { Parameters } from "./Parameters";
import { Suspensions } from "./Suspensions";
import { Triggers } from "./Triggers";

const EXECUTION = ["timeout", "concurrency", "priority", "pool", "worker", "deadline", "expect_every"];
const MODES = [
  { value: "batch", label: "Batch: may take and give rows" },
  { value: "realtime", label: "Real time: takes requests until it is stopped" },
  { value: "task", label: "Task: has no input or output" },
];

export function DetailsPanel({ isNew }: { isNew: boolean }) {
  const { draft, readOnly } = useLab();
  const { document } = draft;
  const errors = errorsBelow(draft.outlined.outline.mistakes, "");
  const set = (key: string, value: unknown) => draft.change((current) => withSetting(current, key, value), key);
  return (
    <>
      <Stack p="sm" gap="sm">
        <Title order={2}>Details</Title>
        <TextInput
          label="Name"
          required={isNew}
          autoFocus={isNew && !draft.canUndo}
          readOnly={readOnly || !isNew}
          variant={isNew ? "default" : "filled"}
          value={asText(document.name)}
          error={Boolean(document.name && draft.outlined.document.name) && errors.name}
          onChange={(event) => set("name", event.target.value)}
        />
        <Textarea
          label="Description"
          autosize
          maxRows={6}
          readOnly={readOnly}
          value={asText(document.description)}
          error={errors.description}
          onChange={(event) => set("description", event.target.value || undefined)}
        />
        <NativeSelect
          label="Mode"
          data={MODES}
          disabled={readOnly}
          value={asText(document.mode ?? "batch")}
          error={errors.mode}
          onChange={({ target }) => set("mode", target.value === "batch" ? undefined : target.value)}
        />
      </Stack>
      <Accordion multiple order={3} defaultValue={["params", "triggers", ...(document.suspend ? ["suspend"] : [])]}>
        <Accordion.Item value="params">
          <Accordion.Control>Parameters</Accordion.Control>
          <Accordion.Panel>
            <Parameters />
          </Accordion.Panel>
        </Accordion.Item>
        <Accordion.Item value="triggers">
          <Accordion.Control>Triggers</Accordion.Control>
          <Accordion.Panel>
            <Triggers />
          </Accordion.Panel>
        </Accordion.Item>
        <Accordion.Item value="suspend">
          <Accordion.Control>Suspension</Accordion.Control>
          <Accordion.Panel>
            <Suspensions />
          </Accordion.Panel>
        </Accordion.Item>
        <Accordion.Item value="execution">
          <Accordion.Control>Execution</Accordion.Control>
          <Accordion.Panel>
            <KeysForm
              model="Workflow"
              keys={EXECUTION}
              value={document}
              errors={errors}
              onChange={(next) => draft.change(() => next, "execution")}
            />
          </Accordion.Panel>
        </Accordion.Item>
        <Accordion.Item value="attributes">
          <Accordion.Control>Attributes</Accordion.Control>
          <Accordion.Panel keepMounted={false}>
            <Attributes />
          </Accordion.Panel>
        </Accordion.Item>
      </Accordion>
    </>
  );
}
