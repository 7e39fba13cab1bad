import { Group, Paper, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../../api/client";
import { Diff } from "../../library/Diff";
import { FormDialog } from "../../ui/FormDialog";
import { Section } from "../../ui/Section";
import { Loaded } from "../../ui/states";
import { routeOf } from "../Chain";
import { Promised } from "../offerings/Promised";
import { Verbatim } from "../Verbatim";
import { Conditions } from "./Conditions";
import { HopConfig } from "./HopConfig";
import { SignatureBadge } from "./state";

export function SignDialog({ name, proposedBy, onClose }: { name: string; proposedBy?: string; onClose: () => void }) {
  const terms = useQuery({
    queryKey: ["sharing", "terms", name, proposedBy],
    queryFn: () =>
      ask(
        api.GET("/api/v1/contracts/{name}/terms", { params: { path: { name }, query: { proposed_by: proposedBy } } }),
      ),
    // What is signed must be what was read, so it never changes while it is on screen.
    staleTime: "static",
    gcTime: 0,
  });
  const body = { digest: terms.data?.digest ?? "", proposed_by: terms.data?.proposed_by };
  const sign = () => ask(api.POST("/api/v1/contracts/{name}/sign", { params: { path: { name } }, body }));
  return (
    <FormDialog
      title={`Sign ${name}`}
      verb="Sign these terms"
      size="xl"
      disabled={!terms.data}
      action={sign}
      onClose={onClose}
    >
      <Loaded query={terms}>{(terms) => <Terms terms={terms} />}</Loaded>
    </FormDialog>
  );
}

function Terms({ terms: { contract, keys, offerings, signed, diff, proposed_by } }: { terms: Schemas["TermsToSign"] }) {
  const stops = routeOf(contract)
    .slice(0, -1)
    .map((name, position) => ({ name, position, offer: offerings[name] }));
  return (
    <Stack gap="md">
      {diff.trim() && (
        <Section title={`What ${proposed_by} changes`}>
          <Diff text={diff} />
        </Section>
      )}
      <Section title="Conditions">
        <Conditions contract={contract} />
      </Section>
      <Section title="Parties">
        {Object.entries(keys).map(([party, key]) => (
          <Group key={party} justify="space-between" wrap="nowrap">
            <div>
              <Text size="sm" fw={600}>
                {party}
              </Text>
              <Verbatim>{key}</Verbatim>
            </div>
            <SignatureBadge signed={signed.includes(party)} />
          </Group>
        ))}
      </Section>
      <Section title={`What goes to ${contract.consumer}`}>
        {stops.map(({ name, position, offer }) => (
          <Paper key={position} withBorder p="sm">
            <Stack gap={6}>
              <Text size="sm" fw={600}>
                {position ? "Through" : "From"} {name}
              </Text>
              {offer && <Promised offer={{ ...offer, config: null }} />}
              <HopConfig config={contract.chain?.[position - 1]?.config} />
            </Stack>
          </Paper>
        ))}
      </Section>
    </Stack>
  );
}
