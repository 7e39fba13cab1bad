import { Code } from "@mantine/core";

/** Plain text in which `backticks` mark code. */
export function Prose({ text }: { text: string }) {
  return [...text.matchAll(/`([^`]+)`|[^`]+|`/g)].map(({ 0: part, 1: code, index }) =>
    code ? (
      <Code key={index} fz="0.92em" px={3} py={0} c="var(--mantine-color-text)">
        {code}
      </Code>
    ) : (
      part
    ),
  );
}
