import type { RouteObject } from "react-router";

// `/workflows/new` is the first route too, so that the editor keeps its state when a first save changes the address.
export const labRoutes: RouteObject[] = [
  { path: "/workflows/:name", lazy: async () => ({ Component: (await import("./LabPage")).WorkflowPage }) },
  { path: "/templates/:name", lazy: async () => ({ Component: (await import("./LabPage")).TemplatePage }) },
];
