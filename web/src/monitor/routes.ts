import type { RouteObject } from "react-router";
import { OverviewPage } from "./OverviewPage";

export const monitorRoutes: RouteObject[] = [
  { path: "/", Component: OverviewPage },
  { path: "/runs", lazy: async () => ({ Component: (await import("./RunsPage")).RunsPage }) },
  { path: "/runs/:id", lazy: async () => ({ Component: (await import("./run/RunPage")).RunPage }) },
  { path: "/workers", lazy: async () => ({ Component: (await import("./WorkersPage")).WorkersPage }) },
  { path: "/approvals", lazy: async () => ({ Component: (await import("../approvals/ApprovalsPage")).ApprovalsPage }) },
  { path: "/errors", lazy: async () => ({ Component: (await import("../errors/ErrorsPage")).ErrorsPage }) },
  { path: "/dashboards", lazy: async () => ({ Component: (await import("../charts/DashboardsPage")).DashboardsPage }) },
  { path: "/kibana", lazy: async () => ({ Component: (await import("../charts/KibanaPage")).KibanaPage }) },
];
