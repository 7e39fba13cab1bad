import type { RouteObject } from "react-router";

export const manyRoutes: RouteObject[] = [
  { path: "/groups", lazy: { Component: async () => (await import("./GroupsPage")).GroupsPage } },
  { path: "/groups/:name", lazy: { Component: async () => (await import("./GroupPage")).GroupPage } },
  { path: "/instances/:name", lazy: { Component: async () => (await import("./InstancesPage")).InstancesPage } },
  { path: "/references", lazy: { Component: async () => (await import("./ReferencesPage")).ReferencesPage } },
];
