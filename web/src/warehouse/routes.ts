import type { RouteObject } from "react-router";

export const warehouseRoutes: RouteObject[] = [
  { path: "/entities", lazy: { Component: async () => (await import("./EntitiesPage")).EntitiesPage } },
  { path: "/schedules", lazy: { Component: async () => (await import("./SchedulesPage")).SchedulesPage } },
  { path: "/lineage", lazy: { Component: async () => (await import("./LineagePage")).LineagePage } },
];
