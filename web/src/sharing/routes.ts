import type { RouteObject } from "react-router";

const builder = { Component: async () => (await import("./builder/BuilderPage")).BuilderPage };

export const sharingRoutes: RouteObject[] = [
  { path: "/partners", lazy: { Component: async () => (await import("./partners/PartnersPage")).PartnersPage } },
  { path: "/catalogue", lazy: { Component: async () => (await import("./offerings/CataloguePage")).CataloguePage } },
  { path: "/offerings", lazy: { Component: async () => (await import("./offerings/OfferingsPage")).OfferingsPage } },
  {
    path: "/offerings/:name",
    lazy: { Component: async () => (await import("./offerings/OfferingPage")).OfferingPage },
  },
  { path: "/contracts", lazy: { Component: async () => (await import("./contracts/ContractsPage")).ContractsPage } },
  // Two segments, since a contract may be called "new".
  { path: "/contracts/new/chain", lazy: builder },
  {
    path: "/contracts/:name",
    lazy: { Component: async () => (await import("./contracts/ContractPage")).ContractPage },
  },
  { path: "/contracts/:name/edit", lazy: builder },
  { path: "/transfers", lazy: { Component: async () => (await import("./transfers/TransfersPage")).TransfersPage } },
  {
    path: "/transfers/releases",
    lazy: { Component: async () => (await import("./transfers/ReleasesPage")).ReleasesPage },
  },
  { path: "/transfers/:id", lazy: { Component: async () => (await import("./transfers/TransferPage")).TransferPage } },
];
