import type { RouteObject } from "react-router";

// Both addresses are one element in one route, so the editor keeps its state when a first save changes the address.
export const labRoutes: RouteObject[] = [
  {
    lazy: async () => ({ Component: (await import("./LabPage")).WorkflowPage }),
    children: [
      { path: "/lab", element: null },
      { path: "/workflows/:name", element: null },
    ],
  },
  { path: "/templates/:name", lazy: async () => ({ Component: (await import("./LabPage")).TemplatePage }) },
];
