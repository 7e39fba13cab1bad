import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";

export type Offered = Schemas["CatalogueEntry"];
export type ContractStatus = Schemas["ContractStatus"];
export type Transfer = Schemas["Transfer"];

/** Partners change these without any action here. */
export const REFRESH_MS = 3000;

export const identityQuery = queryOptions({
  queryKey: ["sharing", "identity"],
  queryFn: () => ask(api.GET("/api/v1/identity")),
});

/** Each fetch calls every partner. */
export const cataloguesQuery = queryOptions({
  queryKey: ["sharing", "catalogues"],
  queryFn: () => ask(api.GET("/api/v1/catalogues")),
});

export const contractsQuery = queryOptions({
  queryKey: ["sharing", "contracts"],
  queryFn: () => ask(api.GET("/api/v1/contracts")),
  refetchInterval: REFRESH_MS,
});

export const fetchContract = (name: string) => ask(api.GET("/api/v1/contracts/{name}", { params: { path: { name } } }));

export const useAwaiting = () => useQuery(contractsQuery).data?.filter((each) => each.awaits_us).length ?? 0;

export const referenceOf = ({ participant, name }: Offered) => `${participant}/${name}`;
export const ownerOf = (reference: string) => reference.split("/")[0] ?? "";
export const offeredIn = (catalogues: Schemas["Catalogue"][]) => catalogues.flatMap((each) => each.offerings ?? []);
