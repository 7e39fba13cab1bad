import { Accordion, Alert, Button, CloseButton, Group, MultiSelect, Stack, Text, Title } from "@mantine/core";
import { IconBookmark, IconTable } from "@tabler/icons-react";
import { useState } from "react";
import { SchemaForm } from "../library/forms/SchemaForm";
import { asText, type Settings, unlessEmpty, withSetting } from "../library/forms/schema";
import { Prose } from "../ui/Prose";
import { Attributes } from "./Attributes";
import { useLab } from "./context";
import { errorsBelow, mappingOf, type OutlinedStep, omit, pick, portsOf, stepsOf, withPart } from "./document";
import { KeysForm, NameInput } from "./fields";
import { Limitations } from "./Limitations";
import { PROGRAM_KEYS, ProgramFields } from "./ProgramFields";
import { SaveAsDialog } from "./SaveAsDialog";
import { ServiceIcon } from "./ServiceIcon";
import { usePreviews } from "./usePreview";

const RULES = ["description", "when", "on_error", "retries", "retry_delay", "timeout", "warn_after", "pool", "worker"];

/** Optional settings that decide what a step protects, and so are never folded away. */
const PROMINENT: Record<string, string[]> = { anonymise: ["sensitive", "l", "t", "keep"] };

type Props = { step: OutlinedStep; index: number; onPreview: () => void };

export function StepPanel({ step, index, onPreview }: Props) {
  const { draft, actions, services, readOnly, run } = useLab();
  const [savingPreset, setSavingPreset] = useState(false);
  const { outline, document: outlinedDocument } = draft.outlined;
  const previews = usePreviews(readOnly ? [] : step.inputs, 0);
  const columns = [...new Set(previews.flatMap(({ data }) => data?.columns.map(({ name }) => name) ?? []))];
  const written = stepsOf(draft.document)[index];
  // Just after an undo, the outline may still be that of other steps.
  if (!written || written.uses !== stepsOf(outlinedDocument)[index]?.uses) return null;

  const uses = asText(written.uses);
  const spec = services.find(({ name }) => name === uses);
  const schema = spec?.settings ?? outline.services[uses] ?? {};
  const settings = mappingOf(written.with);
  const errors = errorsBelow(outline.mistakes, `steps[${index}]`);
  const settingErrors = errorsBelow(outline.mistakes, `steps[${index}].with`);
  const programKeys = spec?.binds ? PROGRAM_KEYS : [];
  const ownSettings = omit(settings, programKeys);
  const ownSchema = {
    ...schema,
    properties: omit(mappingOf(schema.properties), programKeys),
    required: [schema.required ?? []].flat().filter((key) => !programKeys.includes(String(key))),
  };
  const shown = [...Object.keys(mappingOf(schema.properties)), ...Object.keys(settings)];
  const general = [
    run?.steps?.find(({ id }) => id === step.id)?.error,
    ...Object.values(omit(errors, ["id", "with", "from", "after", ...RULES, ...programKeys])),
    ...Object.values(omit(settingErrors, shown)),
  ].filter(Boolean);
  const asksForColumns = /"format":"(column|sql)/.test(JSON.stringify(schema));
  const others = outline.steps.filter(({ id }) => id !== step.id);
  const change = (next: Settings) =>
    draft.change((document) => ({ ...document, steps: stepsOf(document).with(index, next) }), `step ${step.id}`);
  const rewire = (key: "from" | "after") => (names: string[]) =>
    draft.rewire((wiring) => {
      wiring.step(step.id)[key] = names;
    });

  return (
    <>
      <Stack p="sm" gap="sm">
        <Group gap="xs" wrap="nowrap">
          <ServiceIcon service={uses} />
          <Title order={2} flex={1} lineClamp={1}>
            {uses}
          </Title>
          <CloseButton aria-label="Back to the details" onClick={() => actions.select([])} />
        </Group>
        {spec?.summary && (
          <Text size="sm" c="dimmed">
            <Prose text={spec.summary} />
          </Text>
        )}
        <Limitations texts={spec?.limitations} />
        {!readOnly && (
          <Group gap="xs">
            {step.ports.length > 0 && (
              <Button variant="default" size="xs" leftSection={<IconTable size={14} />} onClick={onPreview}>
                Preview rows
              </Button>
            )}
            <Button
              variant="default"
              size="xs"
              leftSection={<IconBookmark size={14} />}
              onClick={() => setSavingPreset(true)}
            >
              Save as preset
            </Button>
          </Group>
        )}
        {general.length > 0 && (
          <Alert color="red" p="xs">
            <Prose text={general.join(" ")} />
          </Alert>
        )}
        <NameInput
          label="Id"
          value={step.id}
          taken={others.map(({ id }) => id)}
          error={errors.id}
          onRename={(name) => actions.rename(step.id, name)}
        />
        {(!spec?.binds || Object.keys({ ...ownSchema.properties, ...ownSettings }).length > 0) && (
          <SchemaForm
            schema={ownSchema}
            prominent={PROMINENT[uses]}
            value={ownSettings}
            columns={columns}
            errors={settingErrors}
            readOnly={readOnly}
            onChange={(next) =>
              change(withSetting(written, "with", unlessEmpty(withPart(settings, Object.keys(ownSettings), next))))
            }
          />
        )}
        {spec?.binds && (
          <ProgramFields
            step={step}
            schema={schema}
            written={written}
            errors={{ ...settingErrors, ...errors }}
            onChange={change}
          />
        )}
        {asksForColumns && previews.some(({ data, isFetching }) => !data && !isFetching) && (
          <Text size="xs" c="dimmed">
            Columns are offered once the steps above can be previewed. An “input” needs a sample file for that.
          </Text>
        )}
      </Stack>
      <Accordion
        multiple
        order={3}
        defaultValue={["links", ...(Object.keys(pick(errors, RULES)).length ? ["rules"] : [])]}
      >
        <Accordion.Item value="links">
          <Accordion.Control>Links</Accordion.Control>
          <Accordion.Panel>
            <Stack gap="xs">
              {(step.most_inputs !== 0 || errors.from) && (
                <MultiSelect
                  label="Takes rows from"
                  searchable
                  readOnly={readOnly}
                  limit={100}
                  data={others.flatMap(portsOf)}
                  value={step.inputs}
                  error={errors.from}
                  onChange={rewire("from")}
                  description={step.most_inputs === 2 && `In this order: ${spec?.inputs?.join(", ")}.`}
                />
              )}
              <MultiSelect
                label="Waits for"
                searchable
                readOnly={readOnly}
                limit={100}
                data={others.map(({ id }) => id)}
                value={step.waits}
                error={errors.after}
                onChange={rewire("after")}
              />
            </Stack>
          </Accordion.Panel>
        </Accordion.Item>
        <Accordion.Item value="rules">
          <Accordion.Control>Conditions and retries</Accordion.Control>
          <Accordion.Panel>
            <KeysForm model="Step" keys={RULES} value={written} errors={errors} onChange={change} />
          </Accordion.Panel>
        </Accordion.Item>
        <Accordion.Item value="attributes">
          <Accordion.Control>Attributes</Accordion.Control>
          <Accordion.Panel keepMounted={false}>
            <Attributes stepId={step.id} />
          </Accordion.Panel>
        </Accordion.Item>
      </Accordion>
      {savingPreset && (
        <SaveAsDialog kind="preset" content={pick(written, ["uses", "with"])} onClose={() => setSavingPreset(false)} />
      )}
    </>
  );
}
