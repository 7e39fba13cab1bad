import { type CSSVariablesResolver, createTheme } from "@mantine/core";

const DIALOG = {
  defaultProps: { closeButtonProps: { "aria-label": "Close" } },
  styles: { title: { fontWeight: 650, overflowWrap: "anywhere" } },
};

export const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: 8,
  defaultRadius: "md",
  respectReducedMotion: true,
  headings: { fontWeight: "650", sizes: { h1: { fontSize: "1.5rem" }, h2: { fontSize: "1.1rem" } } },
  components: {
    Modal: DIALOG,
    Drawer: DIALOG,
    Notification: {
      defaultProps: { closeButtonProps: { "aria-label": "Dismiss" } },
      styles: { description: { color: "var(--mantine-color-text)" } },
    },
  },
});

/** Colours by theme. Mantine's own secondary, error and hovered text falls short of WCAG's contrast. */
export const themeColors: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--towpath-navigation": "var(--mantine-color-gray-0)",
    "--mantine-color-dimmed": "#5c636a",
    "--mantine-color-error": "#c92a2a",
    "--mantine-color-anchor": "#364fc7",
    "--mantine-color-indigo-light-hover": "#d0dbff",
  },
  dark: {
    "--towpath-navigation": "var(--mantine-color-dark-8)",
    "--mantine-color-dimmed": "#a8a8a8",
    "--mantine-color-error": "#ff8787",
    "--mantine-color-anchor": "#91a7ff",
  },
});
