import type { RouteObject } from "react-router";

export const monitorRoutes: RouteObject[] = [];
