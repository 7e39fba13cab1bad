import type { RouteObject } from "react-router";

export const libraryRoutes: RouteObject[] = [
  { path: "/workflows", lazy: { Component: async () => (await import("./WorkflowsPage")).WorkflowsPage } },
  { path: "/services", lazy: { Component: async () => (await import("./ServicesPage")).ServicesPage } },
  { path: "/services/:name", lazy: { Component: async () => (await import("./ServicePage")).ServicePage } },
  { path: "/resources", lazy: { Component: async () => (await import("./ResourcesPage")).ResourcesPage } },
  { path: "/resources/:name", lazy: { Component: async () => (await import("./ResourcePage")).ResourcePage } },
  { path: "/templates", lazy: { Component: async () => (await import("./TemplatesPage")).TemplatesPage } },
  {
    path: "/encryption",
    lazy: { Component: async () => (await import("../encryption/EncryptionPage")).EncryptionPage },
  },
];
