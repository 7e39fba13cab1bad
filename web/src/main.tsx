import "@mantine/core/styles.css";
import "@mantine/notifications/styles.css";
import { MantineProvider } from "@mantine/core";
import { Notifications } from "@mantine/notifications";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { RouterProvider } from "react-router/dom";
import { queries } from "./api/queries";
import { router } from "./shell/routes";
import { theme, themeColors } from "./shell/theme";

createRoot(document.getElementById("app") as HTMLElement).render(
  <MantineProvider theme={theme} cssVariablesResolver={themeColors} defaultColorScheme="auto">
    <QueryClientProvider client={queries}>
      <Notifications />
      <RouterProvider router={router} />
    </QueryClientProvider>
  </MantineProvider>,
);
