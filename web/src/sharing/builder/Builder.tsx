import { Alert, Box, Button, Group, List, Paper, Select, Text, TextInput } from "@mantine/core";
import { IconAlertTriangle, IconSignature } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { ApiError, type Schemas } from "../../api/client";
import { store } from "../../library/definitions";
import { LinkButton } from "../../ui/links";
import { Section } from "../../ui/Section";
import { Split } from "../../ui/Split";
import { ErrorNote } from "../../ui/states";
import { StateBadge } from "../../ui/status";
import { contractAt } from "../address";
import { Chain, routeOf } from "../Chain";
import { Promised } from "../offerings/Promised";
import { offeredIn, referenceOf } from "../queries";
import { ConditionFields } from "./ConditionFields";
import { HopList } from "./HopList";
import { useContractDraft } from "./useContractDraft";

type Props = { start: Schemas["Editable"]; catalogues: Schemas["Catalogue"][]; changing?: string };

/** A chain stays in view while the form scrolls, unless it would fill the window. */
const MOST_STOPS_IN_A_ROW = 5;

const inWords = (field: string) =>
  field.replace(/^chain\[(\d+)\]\.?(config\.?|offering)?/, (_, index) => `Hop ${Number(index) + 1} `).trim();

export function Builder({ start, catalogues, changing }: Props) {
  const navigate = useNavigate();
  // The draft keeps the version that it began with, so that the server can refuse a stale save.
  const [{ text: written, version, document: original }] = useState(start);
  const draft = useContractDraft(original);
  const { document, hops, text, set, errors, mistakes } = draft;
  const [name, provider, consumer] = [text("name"), text("provider"), text("consumer")];
  const offered = offeredIn(catalogues);
  const source = offered.find((each) => referenceOf(each) === provider);
  const save = useMutation({
    mutationFn: () =>
      store({ kind: "contract", name }, { document, text: written, version: version ?? 0 }).catch((error) => {
        throw !changing && error instanceof ApiError && error.status === 412
          ? new Error(`The name '${name}' is taken by another contract.`)
          : error;
      }),
    meta: { inline: true },
    onSuccess: () => navigate(contractAt(name)),
  });
  const lacking = Object.entries({ name, provider, consumer }).find(([, value]) => !value)?.[0];
  const obstacle = lacking
    ? `It needs a ${lacking}.`
    : draft.checking
      ? "Checking…"
      : mistakes.length
        ? "Correct the mistakes first."
        : null;
  const stops = routeOf({ provider, chain: hops, consumer }).map((stop, position) => {
    const wrong = mistakes.some(({ field }) => field.startsWith(position ? `chain[${position - 1}]` : "provider"));
    const detail = wrong && (
      <StateBadge color="red" icon={IconAlertTriangle}>
        Mistake
      </StateBadge>
    );
    return { name: stop, detail, color: wrong ? "red" : stop && "indigo" };
  });
  const withChosen = (names: string[], chosen: string) => [...new Set([...names, chosen])].filter(Boolean);
  return (
    <>
      {changing && (
        <Alert color="orange" icon={<IconSignature />} py="sm">
          After a change, all parties must sign again. Nothing moves under this contract until they have.
        </Alert>
      )}
      <Box
        pos={stops.length > MOST_STOPS_IN_A_ROW ? undefined : "sticky"}
        top={0}
        py="xs"
        bg="var(--mantine-color-body)"
        style={{ zIndex: 3 }}
      >
        <Chain stops={stops} />
      </Box>
      <Split
        aside={
          <Section title="Conditions">
            <ConditionFields draft={draft} />
          </Section>
        }
      >
        <Section title="From and to">
          {!changing && (
            <TextInput
              label="Name"
              description="Letters, digits, _ and -."
              required
              value={name}
              error={errors.name}
              onChange={(event) => set("name", event.target.value)}
            />
          )}
          <Group grow align="flex-start" gap="xs">
            <Select
              label="Provider"
              placeholder="An offering of data"
              required
              searchable
              nothingFoundMessage="No such offering"
              allowDeselect={false}
              error={errors.provider}
              value={provider || null}
              onChange={(next) => set("provider", next)}
              data={withChosen(offered.filter((each) => !each.infrastructure).map(referenceOf), provider)}
            />
            <Select
              label="Consumer"
              placeholder="Who gets the result"
              required
              allowDeselect={false}
              error={errors.consumer}
              value={consumer || null}
              onChange={(next) => set("consumer", next)}
              data={withChosen(
                catalogues.map((each) => each.participant),
                consumer,
              )}
            />
          </Group>
          {source && (
            <Paper withBorder p="sm">
              <Promised offer={source} />
            </Paper>
          )}
          {catalogues.map(
            ({ participant, error }) =>
              error && (
                <Text key={participant} size="sm" c="dimmed">
                  The offerings of {participant} are missing here. {error}
                </Text>
              ),
          )}
        </Section>
        <Section title="Hops">
          <HopList draft={draft} offered={offered} />
        </Section>
      </Split>
      {mistakes.length > 0 && (
        <Alert color="red" icon={<IconAlertTriangle />} py="sm">
          <List size="sm" listStyleType="none" p={0}>
            {mistakes.map(({ field, message }) => (
              <List.Item key={field + message}>
                <b>{inWords(field)}</b>
                {field && ": "}
                {message}
              </List.Item>
            ))}
          </List>
        </Alert>
      )}
      {draft.unchecked && (
        <Alert color="orange" icon={<IconAlertTriangle />} py="sm">
          It could not be checked, but can be proposed. {draft.unchecked.message}
        </Alert>
      )}
      <ErrorNote error={save.error} />
      <Group
        justify="flex-end"
        gap="xs"
        pos="sticky"
        bottom={0}
        py="sm"
        bg="var(--mantine-color-body)"
        style={{ zIndex: 3, borderTop: "1px solid var(--mantine-color-default-border)" }}
      >
        <Text size="sm" c="dimmed" role="status" flex={1}>
          {obstacle ?? "Proposing sends it to all parties. It signs nothing."}
        </Text>
        <LinkButton to={changing ? contractAt(changing) : "/contracts"} variant="default">
          Cancel
        </LinkButton>
        <Button disabled={!!obstacle} loading={save.isPending} onClick={() => save.mutate()}>
          {changing ? "Propose the change" : "Propose"}
        </Button>
      </Group>
    </>
  );
}
