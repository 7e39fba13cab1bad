import { List, Stack, Text } from "@mantine/core";
import { Prose } from "../ui/Prose";
import { asText, type Settings } from "./forms/schema";

/** What an interface guarantees, and what it cannot do. */
export function InterfaceNotes({ schema = {}, folded = false }: { schema?: Settings; folded?: boolean }) {
  const limitations = [schema["x-limitations"] ?? []].flat().map(asText);
  const size = folded ? "xs" : "sm";
  return (
    <Stack gap={6}>
      <Text size={size}>
        <Prose text={asText(schema["x-guarantee"])} />
      </Text>
      {limitations.length > 0 && (
        <details open={!folded}>
          <Text component="summary" size={size} fw={600} style={{ cursor: "pointer" }}>
            Limitations ({limitations.length})
          </Text>
          <List size={size} spacing={4} mt={4}>
            {limitations.map((text) => (
              <List.Item key={text}>
                <Prose text={text} />
              </List.Item>
            ))}
          </List>
        </details>
      )}
    </Stack>
  );
}
