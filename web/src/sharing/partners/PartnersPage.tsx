import { Button, Text } from "@mantine/core";
import { IconCheck, IconPlugConnectedX, IconPlus, IconRefresh } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask } from "../../api/client";
import { useCan } from "../../api/session";
import { asText } from "../../library/forms/schema";
import { useDefinitionActions } from "../../library/useDefinitionActions";
import { RowActions } from "../../ui/actions";
import { nameColumn, Quiet, textColumn } from "../../ui/cells";
import type { Column } from "../../ui/Grid";
import { Page } from "../../ui/Page";
import { SearchTable } from "../../ui/SearchTable";
import { Section } from "../../ui/Section";
import { Loaded } from "../../ui/states";
import { StateBadge } from "../../ui/status";
import { cataloguesQuery, identityQuery } from "../queries";
import { Verbatim } from "../Verbatim";
import { IdentityCard } from "./IdentityCard";
import { PartnerDialog } from "./PartnerDialog";

type Partner = { name: string; url: string; key: string; version: number | null; encrypted?: boolean };

async function fetchPartners(): Promise<Partner[]> {
  const kind = "participant";
  const listed = await ask(api.GET("/api/v1/definitions/{kind}", { params: { path: { kind } } }));
  return Promise.all(
    listed.map(async ({ name, version, encrypted, locked }) => {
      if (locked?.length) return { name, version, encrypted, locked, url: "", key: "" };
      const { url, key } = await ask(
        api.GET("/api/v1/definitions/{kind}/{name}", { params: { path: { kind, name } } }),
      );
      return { name, version, encrypted, url: asText(url), key: asText(key) };
    }),
  );
}

const COLUMNS: Column<Partner>[] = [
  { ...nameColumn<Partner>(), width: "15%" },
  { ...textColumn<Partner>("Address", (row) => row.url), width: "24%" },
  { title: "Key", cell: (row) => <Verbatim>{row.key}</Verbatim> },
  { title: "Connection", width: "20%", cell: (row) => <Reach name={row.name} /> },
];

export function PartnersPage() {
  const administers = useCan("admin");
  const { dialog, open, close, remove, versions } = useDefinitionActions("participant");
  const identity = useQuery(identityQuery);
  const catalogues = useQuery({ ...cataloguesQuery, enabled: !!identity.data });
  const partners = useQuery({
    queryKey: ["sharing", "partners"],
    queryFn: fetchPartners,
    select: (all) => all.filter(({ name }) => name !== identity.data?.name),
  });
  const actions = (
    <>
      <Button
        variant="default"
        leftSection={<IconRefresh size={16} />}
        loading={catalogues.isRefetching}
        onClick={() => catalogues.refetch()}
      >
        Check again
      </Button>
      {administers && (
        <Button
          leftSection={<IconPlus size={16} />}
          onClick={() => open(<PartnerDialog known={partners.data ?? []} onClose={close} />)}
        >
          Add partner
        </Button>
      )}
    </>
  );
  return (
    <Page
      title="Partners"
      about="The organisations whose nodes this one knows by their key."
      actions={identity.data && actions}
    >
      <Section title="This node">
        <Loaded query={identity}>{(own) => <IdentityCard identity={own} />}</Loaded>
      </Section>
      {identity.data && (
        <Section title="Known partners">
          <SearchTable
            noun="partners"
            query={partners}
            columns={COLUMNS}
            words={(row) => [row.url, row.key]}
            hint="An admin adds each partner's participant document here, and they add this node's."
            actions={({ name }) => <RowActions name={name} more={[versions(name), administers && remove(name)]} />}
          />
        </Section>
      )}
      {dialog}
    </Page>
  );
}

/** A catalogue comes only if the partner is up and each side knows the other's key. */
function Reach({ name }: { name: string }) {
  const { data, error } = useQuery({ ...cataloguesQuery, refetchOnMount: false });
  const catalogue = data?.find(({ participant }) => participant === name);
  if (!catalogue) return <Quiet>{error?.message ?? "Checking…"}</Quiet>;
  if (!catalogue.error)
    return (
      <StateBadge color="teal" icon={IconCheck}>
        Reachable
      </StateBadge>
    );
  return (
    <>
      <StateBadge color="red" icon={IconPlugConnectedX}>
        Unreachable
      </StateBadge>
      <Text size="xs" c="dimmed" mt={2}>
        {catalogue.error}
      </Text>
    </>
  );
}
