import { createBrowserRouter } from "react-router";
import { adminRoutes } from "../admin/routes";
import { labRoutes } from "../lab/routes";
import { libraryRoutes } from "../library/routes";
import { manyRoutes } from "../many/routes";
import { monitorRoutes } from "../monitor/routes";
import { sharingRoutes } from "../sharing/routes";
import { Loading } from "../ui/states";
import { warehouseRoutes } from "../warehouse/routes";
import { LoginPage } from "./LoginPage";
import { Crashed, NoSuchPage } from "./Lost";
import { Shell } from "./Shell";
import { SIGNED_ON, SignedOnPage } from "./SignedOnPage";

export const router = createBrowserRouter([
  { path: "/login", Component: LoginPage },
  { path: SIGNED_ON, Component: SignedOnPage },
  {
    Component: Shell,
    HydrateFallback: Loading,
    children: [
      {
        ErrorBoundary: Crashed,
        children: [
          ...monitorRoutes,
          ...libraryRoutes,
          ...manyRoutes,
          ...labRoutes,
          ...warehouseRoutes,
          ...sharingRoutes,
          ...adminRoutes,
          { path: "*", Component: NoSuchPage },
        ],
      },
    ],
  },
]);
