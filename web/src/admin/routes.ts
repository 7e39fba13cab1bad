import type { RouteObject } from "react-router";
import { AdminsOnly } from "./AdminsOnly";

export const adminRoutes: RouteObject[] = [
  { path: "/account", lazy: { Component: async () => (await import("./AccountPage")).AccountPage } },
  {
    Component: AdminsOnly,
    children: [
      { path: "/admin/users", lazy: { Component: async () => (await import("./UsersPage")).UsersPage } },
      { path: "/admin/users/sign-on", lazy: { Component: async () => (await import("./SignOnPage")).SignOnPage } },
      { path: "/admin/tokens", lazy: { Component: async () => (await import("./TokensPage")).TokensPage } },
      { path: "/admin/secrets", lazy: { Component: async () => (await import("./SecretsPage")).SecretsPage } },
      { path: "/admin/pools", lazy: { Component: async () => (await import("./PoolsPage")).PoolsPage } },
      { path: "/admin/alerts", lazy: { Component: async () => (await import("./AlertsPage")).AlertsPage } },
      { path: "/admin/audit", lazy: { Component: async () => (await import("./AuditPage")).AuditPage } },
      {
        path: "/admin/maintenance",
        lazy: { Component: async () => (await import("./MaintenancePage")).MaintenancePage },
      },
    ],
  },
];
