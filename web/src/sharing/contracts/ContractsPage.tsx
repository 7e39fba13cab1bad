import { Text } from "@mantine/core";
import { IconListDetails, IconPencil, IconPlus } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useCan } from "../../api/session";
import { nameColumn, Quiet, textColumn } from "../../ui/cells";
import type { Column } from "../../ui/Grid";
import { LinkButton } from "../../ui/links";
import { Page } from "../../ui/Page";
import { SearchTable } from "../../ui/SearchTable";
import { StateBadge } from "../../ui/status";
import { contractAt, NEW_CONTRACT, RELEASES } from "../address";
import { inOneLine, routeOf } from "../Chain";
import { type ContractStatus, contractsQuery } from "../queries";
import { WithIdentity } from "../WithIdentity";
import { ContractBadge } from "./state";

const COLUMNS: Column<ContractStatus>[] = [
  { ...nameColumn<ContractStatus>(({ name }) => contractAt(name)), width: "15%" },
  { title: "State", width: 150, sortBy: (row) => row.state, cell: (row) => <ContractBadge state={row.state} /> },
  textColumn("Chain", (row) => inOneLine(routeOf(row.contract))),
  {
    title: "Signatures",
    width: 200,
    cell: ({ signed, parties }) => (
      <>
        {signed.length} of {parties.length}
        <Text size="xs" c="dimmed">
          {signed.join(", ")}
        </Text>
      </>
    ),
  },
  {
    title: "Awaits this node",
    width: 170,
    sortBy: (row) => Number(!row.awaits_us),
    cell: ({ awaits_us, stored, proposals }) =>
      awaits_us ? (
        <StateBadge color="violet" icon={IconPencil}>
          {stored && proposals.length ? "Change" : "Signature"}
        </StateBadge>
      ) : (
        <Quiet>–</Quiet>
      ),
  },
];

export function ContractsPage() {
  const contracts = useQuery({
    ...contractsQuery,
    select: (all) => [...all].sort((a, b) => Number(b.awaits_us) - Number(a.awaits_us)),
  });
  const actions = (
    <>
      <LinkButton to={RELEASES} variant="default" icon={IconListDetails}>
        Who received what
      </LinkButton>
      <LinkButton to={NEW_CONTRACT} icon={IconPlus}>
        New contract
      </LinkButton>
    </>
  );
  return (
    <Page
      title="Contracts"
      about="Who may get which data, and through whom. Each is in force once all its parties have signed."
      actions={useCan("admin") && actions}
    >
      <WithIdentity>
        <SearchTable
          noun="contracts"
          query={contracts}
          columns={COLUMNS}
          words={(row) => [...routeOf(row.contract), row.contract.purpose]}
          hint="An admin builds one from the catalogue. What partners propose shows here too."
        />
      </WithIdentity>
    </Page>
  );
}
