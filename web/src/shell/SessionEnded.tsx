import { Anchor, Modal, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { queries, SESSION } from "../api/queries";
import { providerOf, providersQuery } from "../api/signOn";
import { LoginForm } from "./LoginForm";
import { SIGNED_ON } from "./SignedOnPage";
import { SignOnButtons } from "./SignOnButtons";

const WATCH_MS = 1500;

/** The login takes another tab, so that this one keeps its work. */
function SignOnAgain({ user }: { user: string }) {
  useQuery({
    queryKey: ["login", "again"],
    queryFn: async () => {
      const again = await ask(api.GET("/api/v1/login"));
      if (again?.name === user) queries.setQueryData(SESSION, again);
      else if (again) location.assign("/");
      return null;
    },
    refetchInterval: WATCH_MS,
  });
  return <SignOnButtons providers={useQuery(providersQuery).data ?? []} next={SIGNED_ON} inNewTab />;
}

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
        {providerOf(user) ? (
          <SignOnAgain user={user} />
        ) : (
          <LoginForm user={user} onLoggedIn={(again) => queries.setQueryData(SESSION, again)} />
        )}
        <Anchor href="/login" size="sm" ta="center" underline="always">
          Log in as someone else
        </Anchor>
      </Stack>
    </Modal>
  );
}
