import { Button, Group, Paper, Stack, Text } from "@mantine/core";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { Diff } from "../../library/Diff";
import { When } from "../../ui/format";
import { Section } from "../../ui/Section";
import { Loaded } from "../../ui/states";
import { inOneLine, routeOf } from "../Chain";
import { type ContractStatus, ownerOf } from "../queries";

type Props = { status: ContractStatus; onSign: (proposedBy: string) => void };

const textOf = (contract: Schemas["Proposal"]["contract"]) => JSON.stringify(contract);

/** Each different version once, although every partner who signs it counts as proposing it. */
export function versionsProposed({ proposals }: ContractStatus) {
  const texts = proposals.map(({ contract }) => textOf(contract));
  return proposals.filter((_, index) => texts.indexOf(texts[index] ?? "") === index);
}

export function Proposals({ status, onSign }: Props) {
  const versions = versionsProposed(status);
  if (versions.length <= (status.stored ? 0 : 1)) return null;
  return (
    <Section title="Proposed changes">
      {versions.map((each) => (
        <Proposal key={each.by} proposal={each} status={status} onSign={onSign} />
      ))}
    </Section>
  );
}

function Proposal({
  proposal: { by, at, contract },
  status: { name, own_name, proposals },
  onSign,
}: Props & { proposal: Schemas["Proposal"] }) {
  const isParty = routeOf(contract).some((stop) => ownerOf(stop) === own_name);
  const terms = useQuery({
    queryKey: ["sharing", "proposal", name, by, at],
    queryFn: () =>
      ask(api.GET("/api/v1/contracts/{name}/terms", { params: { path: { name }, query: { proposed_by: by } } })),
    enabled: isParty,
  });
  const dismiss = useMutation({
    mutationFn: async () => {
      // Otherwise the next partner who has signed this version would stand in for the first.
      for (const { by: participant } of proposals.filter((each) => textOf(each.contract) === textOf(contract)))
        await ask(
          api.DELETE("/api/v1/contracts/{name}/proposals/{participant}", { params: { path: { name, participant } } }),
        );
    },
  });
  const administers = useCan("admin");
  return (
    <Paper withBorder p="md">
      <Stack gap="xs">
        <Group justify="space-between">
          <Text size="sm" flex={1}>
            <b>{by}</b> proposed this <When time={at} />: {inOneLine(routeOf(contract))}
          </Text>
          {administers && (
            <Button
              size="xs"
              variant="default"
              title="Set this version aside. Nothing is revoked."
              loading={dismiss.isPending}
              onClick={() => dismiss.mutate()}
            >
              Dismiss
            </Button>
          )}
          {administers && isParty && (
            <Button size="xs" onClick={() => onSign(by)}>
              Review and sign the change
            </Button>
          )}
        </Group>
        {isParty ? (
          <Loaded query={terms}>{({ diff }) => <Diff text={diff} />}</Loaded>
        ) : (
          <Text size="sm">This node is no party to that version.</Text>
        )}
      </Stack>
    </Paper>
  );
}
