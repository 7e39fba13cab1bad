import { Button, Stack } from "@mantine/core";
import { IconLogin2 } from "@tabler/icons-react";
import type { Schemas } from "../api/client";

type Props = { providers: Schemas["LoginProvider"][]; next: string; inNewTab?: boolean };

export function SignOnButtons({ providers, next, inNewTab }: Props) {
  return (
    <Stack gap="xs">
      {providers.map(({ name, label, url }) => (
        <Button
          key={name}
          component="a"
          href={`${url}?${new URLSearchParams({ next })}`}
          target={inNewTab ? "_blank" : undefined}
          leftSection={<IconLogin2 size={18} />}
        >
          Log in with {label}
        </Button>
      ))}
    </Stack>
  );
}
