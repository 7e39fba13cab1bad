import { Anchor, Modal, Stack, Text } from "@mantine/core";
import { queries, SESSION } from "../api/queries";
import { LoginForm } from "./LoginForm";

/** The page stays mounted behind it. Another user gets a fresh one, without this user's data. */
export function SessionEnded({ user }: { user: string }) {
  return (
    <Modal
      opened
      centered
      size="sm"
      zIndex={500}
      title="Your session has ended"
      withCloseButton={false}
      overlayProps={{ blur: 8 }}
      onClose={() => {}}
    >
      <Stack>
        <Text size="sm">Log in again to go on. What you have not saved is still here.</Text>
        <LoginForm user={user} onLoggedIn={(again) => queries.setQueryData(SESSION, again)} />
        <Anchor href="/login" size="sm" ta="center" underline="always">
          Log in as someone else
        </Anchor>
      </Stack>
    </Modal>
  );
}
