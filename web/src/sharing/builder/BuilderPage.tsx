import { useQuery } from "@tanstack/react-query";
import { useParams, useSearchParams } from "react-router";
import type { Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { fetchStored } from "../../library/definitions";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/states";
import { cataloguesQuery, fetchContract } from "../queries";
import { WithIdentity } from "../WithIdentity";
import { Builder } from "./Builder";

/** A partner's proposal is not stored here yet, so changing it makes this node's first version. */
async function fetchToChange(name: string): Promise<Schemas["Editable"]> {
  const { stored, contract } = await fetchContract(name);
  if (stored) return fetchStored("contract", name);
  return { document: Object.fromEntries(Object.entries(contract).filter(([, value]) => value)), text: "" };
}

export function BuilderPage() {
  const { name } = useParams();
  return (
    <Page
      title={name ? `Change ${name}` : "New contract"}
      about="The rows go from the provider through each hop in turn, and only then to the consumer."
    >
      {useCan("admin") ? (
        <WithIdentity>{name ? <Changed key={name} name={name} /> : <New />}</WithIdentity>
      ) : (
        <Empty title="This needs the role admin">Only admins propose and change contracts.</Empty>
      )}
    </Page>
  );
}

function New() {
  const [address] = useSearchParams();
  const provider = address.get("provider") ?? undefined;
  const chain = address.getAll("hop").map((offering) => ({ offering }));
  return (
    <Loaded query={useQuery(cataloguesQuery)}>
      {(catalogues) => {
        const own = catalogues.find((each) => each.own)?.participant;
        const consumer = provider?.startsWith(`${own}/`) ? undefined : own;
        return <Builder catalogues={catalogues} start={{ document: { provider, chain, consumer }, text: "" }} />;
      }}
    </Loaded>
  );
}

function Changed({ name }: { name: string }) {
  const catalogues = useQuery(cataloguesQuery);
  const start = useQuery({ queryKey: ["sharing", "editable", name], queryFn: () => fetchToChange(name), gcTime: 0 });
  return (
    <Loaded query={start}>
      {(start) => (
        <Loaded query={catalogues}>{(all) => <Builder start={start} catalogues={all} changing={name} />}</Loaded>
      )}
    </Loaded>
  );
}
