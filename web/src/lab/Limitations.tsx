import { List, Paper, Spoiler, Text } from "@mantine/core";
import { Prose } from "../ui/Prose";

/** They stand above the settings, so long ones are cut short. */
export function Limitations({ texts = [] }: { texts?: string[] }) {
  if (!texts.length) return null;
  return (
    <Paper component="section" aria-label="Limitations" withBorder p="xs" pb={6}>
      <Text size="xs" fw={600}>
        Limitations ({texts.length})
      </Text>
      <Spoiler maxHeight={84} showLabel="Show all" hideLabel="Show less" styles={{ control: { fontSize: 12 } }}>
        <List size="xs" spacing={0}>
          {texts.map((text) => (
            <List.Item key={text}>
              <Prose text={text} />
            </List.Item>
          ))}
        </List>
      </Spoiler>
    </Paper>
  );
}
