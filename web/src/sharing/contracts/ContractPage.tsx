import { Alert, Button, Group, Paper, Text } from "@mantine/core";
import {
  IconBan,
  IconDownload,
  IconInfoCircle,
  IconLink,
  IconListDetails,
  IconPencil,
  IconSignature,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "react-router";
import { useCan } from "../../api/session";
import { useDefinitionActions } from "../../library/useDefinitionActions";
import { RowActions } from "../../ui/actions";
import { LinkButton } from "../../ui/links";
import { Page } from "../../ui/Page";
import { Section } from "../../ui/Section";
import { Loaded } from "../../ui/states";
import { contractAt, RELEASES } from "../address";
import { Chain, routeOf } from "../Chain";
import { type ContractStatus, fetchContract, ownerOf, REFRESH_MS } from "../queries";
import { TransferTable } from "../transfers/TransferTable";
import { Conditions } from "./Conditions";
import { ConsumeDialog } from "./ConsumeDialog";
import { HopConfig } from "./HopConfig";
import { Proposals, versionsProposed } from "./Proposals";
import { PullAddressDialog } from "./PullAddressDialog";
import { RevokeDialog } from "./RevokeDialog";
import { SignDialog } from "./SignDialog";
import { ContractBadge, SignatureBadge } from "./state";

type Dialogs = ReturnType<typeof useDefinitionActions>;

export function ContractPage() {
  const { name = "" } = useParams();
  const dialogs = useDefinitionActions("contract");
  const status = useQuery({
    queryKey: ["sharing", "contract", name],
    queryFn: () => fetchContract(name),
    refetchInterval: REFRESH_MS,
  });
  const sign = (proposedBy?: string) =>
    dialogs.open(<SignDialog name={name} proposedBy={proposedBy} onClose={dialogs.close} />);
  return (
    <Page
      title={name}
      about={status.data && <Summary status={status.data} />}
      actions={status.data && <Actions status={status.data} dialogs={dialogs} onSign={sign} />}
    >
      <Loaded query={status}>
        {(status) => (
          <>
            {status.reason && (
              <Alert color={status.awaits_us ? "violet" : "gray"} icon={<IconInfoCircle />} py="sm">
                {status.state === "proposed" && status.stored && status.proposals.length > 0
                  ? "A change is proposed. Nothing moves until all parties have signed the same version."
                  : status.reason}
              </Alert>
            )}
            <Proposals status={status} onSign={sign} />
            <Section title={status.stored && status.proposals.length ? "Chain before the change" : "Chain"}>
              <Chain
                stops={routeOf(status.contract).map((stop, position) => {
                  const signed = status.signed.includes(ownerOf(stop));
                  const config = status.contract.chain?.[position - 1]?.config;
                  return {
                    name: stop,
                    color: signed ? "teal" : undefined,
                    detail: (
                      <>
                        {status.state !== "revoked" && <SignatureBadge signed={signed} />}
                        <HopConfig config={config} />
                      </>
                    ),
                  };
                })}
              />
            </Section>
            <Section title="Conditions">
              <Paper withBorder p="md">
                <Conditions contract={status.contract} uses={status.uses} />
              </Paper>
            </Section>
            <Section title="Transfers">
              <TransferTable contract={name} />
            </Section>
          </>
        )}
      </Loaded>
      {dialogs.dialog}
    </Page>
  );
}

function Summary({ status: { state, signed, parties, stored, proposals } }: { status: ContractStatus }) {
  return (
    <Group gap="xs" mt={4}>
      <Group role="status" aria-label="State of the contract">
        <ContractBadge state={state} />
      </Group>
      <Text inherit>
        Signed by {signed.length} of {parties.length}.{!stored && ` Proposed by ${proposals[0]?.by}.`}
      </Text>
    </Group>
  );
}

function Actions({ status, dialogs, onSign }: { status: ContractStatus; dialogs: Dialogs; onSign: () => void }) {
  const { name, contract, state, stored, parties, signed, own_name: own } = status;
  const { open, close, remove, versions } = dialogs;
  const navigate = useNavigate();
  const [operates, administers] = [useCan("operator"), useCan("admin")];
  const [consumes, provides] = [contract.consumer === own, ownerOf(contract.provider) === own];
  const decides = administers && parties.includes(own);
  // Among rival proposals, each has its own button.
  const signs =
    decides && state === "proposed" && !signed.includes(own) && (stored || versionsProposed(status).length < 2);
  const pulls = administers && state === "in_force" && (consumes || (provides && !contract.chain?.length));
  const verb = state === "proposed" && !signed.includes(own) ? "Decline" : "Revoke";
  return (
    <>
      {signs && (
        <Button leftSection={<IconSignature size={16} />} onClick={() => onSign()}>
          Review and sign
        </Button>
      )}
      {operates && consumes && state === "in_force" && (
        <Button
          leftSection={<IconDownload size={16} />}
          onClick={() => open(<ConsumeDialog name={name} onClose={close} />)}
        >
          Consume
        </Button>
      )}
      {administers && (
        <LinkButton to={`${contractAt(name)}/edit`} variant="default" icon={IconPencil}>
          Change
        </LinkButton>
      )}
      {decides && state !== "revoked" && (
        <Button
          variant="default"
          leftSection={<IconBan size={16} />}
          onClick={() => open(<RevokeDialog name={name} verb={verb} onClose={close} />)}
        >
          {verb}
        </Button>
      )}
      <RowActions
        name={name}
        more={[
          pulls && {
            label: "New pull address",
            icon: IconLink,
            onClick: () => open(<PullAddressDialog name={name} onClose={close} />),
          },
          administers &&
            provides && {
              label: "Who received what",
              icon: IconListDetails,
              onClick: () => navigate(`${RELEASES}?${new URLSearchParams({ contract: name })}`),
            },
          stored && versions(name),
          administers && stored && remove(name, () => navigate("/contracts")),
        ]}
      />
    </>
  );
}
