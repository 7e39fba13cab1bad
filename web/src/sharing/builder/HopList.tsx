import { ActionIcon, Group, Input, Paper, Select, Stack, Text } from "@mantine/core";
import { IconArrowDown, IconArrowUp, IconPlus, IconTrash } from "@tabler/icons-react";
import { SchemaForm } from "../../library/forms/SchemaForm";
import { errorsWithin } from "../../library/forms/schema";
import { Promised } from "../offerings/Promised";
import { type Offered, referenceOf } from "../queries";
import { type ContractDraft, type Hop, newHop } from "./useContractDraft";

const MOST_HOPS = 20;

export function HopList({ draft: { hops, setHops, errors }, offered }: { draft: ContractDraft; offered: Offered[] }) {
  const services = offered.filter((each) => each.infrastructure);
  const without = (hop: Hop) => hops.filter((each) => each !== hop);
  const move = (hop: Hop, to: number) => setHops([...without(hop).slice(0, to), hop, ...without(hop).slice(to)]);
  return (
    <>
      {hops.map((hop, index) => {
        const offer = services.find((each) => referenceOf(each) === hop.offering);
        const own = errorsWithin(errors, `chain[${index}]`);
        const label = `hop ${index + 1}`;
        const look = { variant: "subtle", color: "gray" };
        return (
          <Paper key={hop.id} withBorder p="md" role="group" aria-label={`Settings of ${label}`}>
            <Stack gap="xs">
              <Group gap={4} wrap="nowrap">
                <Text fw={650} flex={1} truncate>
                  {index + 1}. {hop.offering}
                </Text>
                <ActionIcon
                  {...look}
                  aria-label={`Move ${label} earlier`}
                  disabled={index === 0}
                  onClick={() => move(hop, index - 1)}
                >
                  <IconArrowUp size={16} />
                </ActionIcon>
                <ActionIcon
                  {...look}
                  aria-label={`Move ${label} later`}
                  disabled={index === hops.length - 1}
                  onClick={() => move(hop, index + 1)}
                >
                  <IconArrowDown size={16} />
                </ActionIcon>
                <ActionIcon {...look} aria-label={`Remove ${label}`} onClick={() => setHops(without(hop))}>
                  <IconTrash size={16} />
                </ActionIcon>
              </Group>
              {offer?.description && (
                <Text size="sm" c="dimmed">
                  {offer.description}
                </Text>
              )}
              {offer ? (
                <Promised offer={{ ...offer, config: null }} />
              ) : (
                <Text size="sm" c="dimmed">
                  It is in no catalogue that can be reached now.
                </Text>
              )}
              {(own.offering ?? own.config) && <Input.Error role="alert">{own.offering ?? own.config}</Input.Error>}
              <SchemaForm
                schema={offer?.config ?? {}}
                lookUps={false}
                errors={errorsWithin(own, "config")}
                value={hop.config}
                onChange={(config) => setHops(hops.map((each) => (each === hop ? { ...hop, config } : each)))}
              />
            </Stack>
          </Paper>
        );
      })}
      <Select
        // Starts afresh after each choice, since it adds a hop rather than holds one.
        key={hops.length}
        aria-label="Add a hop"
        placeholder={services.length ? "Add a hop from the catalogue" : "No partner offers processing"}
        leftSection={<IconPlus size={16} />}
        searchable
        disabled={!services.length || hops.length >= MOST_HOPS}
        data={services.map(referenceOf)}
        value={null}
        onChange={(offering) => offering && setHops([...hops, newHop(offering)])}
      />
    </>
  );
}
