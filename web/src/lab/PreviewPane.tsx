import { CloseButton, Group, SegmentedControl, Stack, Table, Text } from "@mantine/core";
import { useState } from "react";
import type { Schemas } from "../api/client";
import { asText, asWritten } from "../library/forms/schema";
import { FileField, ParamField } from "../monitor/ParamField";
import { count } from "../ui/format";
import { ErrorNote, Loading } from "../ui/states";
import { useLab } from "./context";
import { mappingOf, type OutlinedStep, portsOf } from "./document";
import { needsOf, usePreviews } from "./usePreview";

const ROWS = 50;

export function PreviewPane({ step, onClose }: { step: OutlinedStep; onClose: () => void }) {
  const { draft, sample, setSample } = useLab();
  const [chosen, choose] = useState("");
  const ports = portsOf(step);
  const port = ports.find((each) => each === chosen) ?? ports[0] ?? step.id;
  const { inputs, broken } = needsOf(draft.outlined, port);
  const [preview] = usePreviews([port], ROWS);
  const params = Object.entries(mappingOf(draft.outlined.document.params)).map(
    ([key, param]) => [asWritten(key), param] as const,
  );
  const data = preview?.data;
  return (
    <section className="lab-preview" aria-label="Preview">
      <Group gap="xs" px="sm" py={6} wrap="nowrap">
        <Text size="sm" fw={600} truncate>
          Rows at {step.id}
        </Text>
        {ports.length > 1 && (
          <SegmentedControl size="xs" aria-label="Port" data={ports} value={port} onChange={choose} />
        )}
        <Text size="xs" c="dimmed" flex={1} truncate>
          {data && `${data.rows.length} of ${count(data.total)}${data.sampled ? " in the sample" : ""}. `}Nothing is
          saved or published.
        </Text>
        <CloseButton aria-label="Close the preview" onClick={onClose} />
      </Group>
      <div className="lab-preview-body">
        {inputs.length + params.length > 0 && (
          <Stack className="lab-preview-sample" gap="xs" p="xs">
            {inputs.map(({ id, required }) => (
              <FileField
                key={id}
                label={`Sample for ${id}`}
                description=""
                required={required}
                error={undefined}
                value={sample.files[id] ?? null}
                onChange={(file) =>
                  setSample({ ...sample, files: { ...sample.files, [id]: file instanceof File ? file : null } })
                }
              />
            ))}
            {params.map(([name, written]) => {
              const { type = "string", choices, default: usual } = mappingOf(written);
              const param = {
                type: asText(type),
                choices: [choices ?? []].flat().map(String),
                default: usual,
                description: "",
                required: usual === undefined,
              };
              return (
                <ParamField
                  key={name}
                  name={name}
                  param={param}
                  error={undefined}
                  value={sample.params[name] ?? asText(usual)}
                  onChange={(value) => setSample({ ...sample, params: { ...sample.params, [name]: value } })}
                />
              );
            })}
          </Stack>
        )}
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: It scrolls, which a keyboard must be able to do. */}
        <div className="lab-preview-rows" tabIndex={0}>
          {data ? (
            <Rows preview={data} />
          ) : preview?.isFetching ? (
            <Loading />
          ) : preview?.error ? (
            <ErrorNote error={preview.error} />
          ) : (
            <Text size="sm" c="dimmed" p="md">
              {broken
                ? `Mend the mistake in “${broken}” to see these rows.`
                : "Choose a sample file to see these rows."}
            </Text>
          )}
        </div>
      </div>
    </section>
  );
}

function Rows({ preview: { columns, rows } }: { preview: Schemas["Preview"] }) {
  return (
    <Table stickyHeader striped fz="xs" verticalSpacing={3} style={{ whiteSpace: "pre" }}>
      <Table.Thead>
        <Table.Tr>
          {columns.map(({ name, type }) => (
            <Table.Th key={name}>
              {name}{" "}
              <Text span size="xs" c="dimmed">
                {type}
              </Text>
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {[...rows.entries()].map(([number, row]) => (
          <Table.Tr key={number}>
            {columns.map(({ name }, index) => (
              <Table.Td key={name}>
                {row[index] ?? (
                  <Text span size="xs" c="dimmed" fs="italic">
                    null
                  </Text>
                )}
              </Table.Td>
            ))}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}
