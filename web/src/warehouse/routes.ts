import type { RouteObject } from "react-router";
import { queries } from "../api/queries";
import { lineageQuery } from "./lineage";

export const warehouseRoutes: RouteObject[] = [
  { path: "/entities", lazy: { Component: async () => (await import("./EntitiesPage")).EntitiesPage } },
  { path: "/schedules", lazy: { Component: async () => (await import("./SchedulesPage")).SchedulesPage } },
  {
    path: "/lineage",
    lazy: {
      Component: async () => {
        // The server works on a large graph while the browser gets the code that draws it.
        void queries.prefetchQuery(lineageQuery);
        return (await import("./LineagePage")).LineagePage;
      },
    },
  },
];
