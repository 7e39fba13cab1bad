import { Box, Paper, Text } from "@mantine/core";

function backgroundOf(line: string): string | undefined {
  if (/^(@@|--- |\+\+\+ )/.test(line)) return "var(--mantine-color-default-hover)";
  if (line.startsWith("+")) return "var(--mantine-color-teal-light)";
  return line.startsWith("-") ? "var(--mantine-color-red-light)" : undefined;
}

/** A unified diff. Its + and - stay, so that colour is not the only sign. */
export function Diff({ text }: { text: string }) {
  if (!text.trim())
    return (
      <Text size="sm" c="dimmed">
        There is no difference.
      </Text>
    );
  return (
    <Paper withBorder role="group" aria-label="Differences" ff="monospace" fz="xs" style={{ overflow: "hidden" }}>
      {[...text.matchAll(/.+/g)].map(({ 0: line, index }) => (
        <Box key={index} px="xs" bg={backgroundOf(line)} style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
          {line}
        </Box>
      ))}
    </Paper>
  );
}
