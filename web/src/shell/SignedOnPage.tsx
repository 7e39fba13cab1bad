import { Anchor, Center, Text } from "@mantine/core";
import { useEffect } from "react";

export const SIGNED_ON = "/signed-on";

/** Where a login in a tab of its own ends. Not every browser lets a page close itself. */
export function SignedOnPage() {
  useEffect(() => window.close(), []);
  return (
    <Center component="main" h="100vh" p="md">
      <title>Logged in · Towpath</title>
      <Text>
        You are logged in. Close this tab to go back to your work, or{" "}
        <Anchor href="/" underline="always">
          go on here
        </Anchor>
        .
      </Text>
    </Center>
  );
}
