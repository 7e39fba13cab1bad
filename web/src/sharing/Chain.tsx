import { Group, Stack, Text } from "@mantine/core";
import { IconArrowNarrowRight, IconDatabaseExport, IconInbox, IconTransform } from "@tabler/icons-react";
import type { CSSProperties, ReactNode } from "react";
import type { Schemas } from "../api/client";
import classes from "./sharing.module.css";

/** `name` is PARTICIPANT/OFFERING, or the consumer. It is empty while it is not chosen. */
export type Stop = { name: string; color?: string; detail?: ReactNode };

export function routeOf({
  provider,
  chain = [],
  consumer,
}: Pick<Schemas["Contract"], "provider" | "chain" | "consumer">) {
  return [provider, ...chain.map(({ offering }) => offering), consumer];
}

export const inOneLine = (route: string[]) => route.join(" → ");

function roleAt(position: number, stops: number) {
  if (position === 0) return { role: "Provider", Icon: IconDatabaseExport };
  return position === stops - 1
    ? { role: "Consumer", Icon: IconInbox }
    : { role: `Hop ${position}`, Icon: IconTransform };
}

/** The way of the rows, from the provider to the consumer. */
export function Chain({ stops }: { stops: Stop[] }) {
  return (
    <ol className={classes.chain} aria-label="Chain">
      {stops.map(({ name, color, detail }, position) => {
        const { role, Icon } = roleAt(position, stops.length);
        const [participant, offering] = name.split("/");
        const accent = color && color !== "gray" && { "--accent": `var(--mantine-color-${color}-filled)` };
        return (
          <li key={role} className={classes.link} aria-label={role}>
            {position > 0 && <IconArrowNarrowRight className={classes.arrow} size={26} aria-hidden />}
            <Stack
              gap={6}
              align="flex-start"
              className={classes.stop}
              style={accent ? (accent as CSSProperties) : undefined}
            >
              <Group gap={6} c="dimmed">
                <Icon size={15} aria-hidden />
                <Text size="xs" fw={600} tt="uppercase">
                  {role}
                </Text>
              </Group>
              <Text fw={650} lh={1.25} c={name ? undefined : "dimmed"}>
                {participant || "Not chosen yet"}
                {offering && (
                  <Text span inherit fw={400}>
                    /{offering}
                  </Text>
                )}
              </Text>
              {detail}
            </Stack>
          </li>
        );
      })}
    </ol>
  );
}
