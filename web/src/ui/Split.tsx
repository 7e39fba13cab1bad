import { Flex, Stack } from "@mantine/core";
import type { ReactNode } from "react";

/** A page's main sections, with lesser ones beside them where there is room. */
export function Split({ aside, children }: { aside: ReactNode; children: ReactNode }) {
  return (
    <Flex gap="xl" wrap="wrap" align="flex-start">
      <Stack gap="xl" flex="2 1 560px" miw={0}>
        {children}
      </Stack>
      <Stack gap="xl" flex="1 1 320px" miw={0}>
        {aside}
      </Stack>
    </Flex>
  );
}
