import { Button, Paper, PasswordInput, Stack, Text } from "@mantine/core";
import { useInputState } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { useMutation } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { queries, SESSION } from "../api/queries";
import { useSession } from "../api/session";
import { providerOf } from "../api/signOn";
import { Page } from "../ui/Page";
import { Section } from "../ui/Section";
import { ErrorNote } from "../ui/states";

export function AccountPage() {
  const user = useSession().data;
  const [current, setCurrent] = useInputState("");
  const [password, setPassword] = useInputState("");
  const [repeated, setRepeated] = useInputState("");
  const change = useMutation({
    mutationFn: () => ask(api.PUT("/api/v1/me/password", { body: { current, password } })),
    meta: { inline: true },
    onSuccess: () => {
      // The user has ended this session on purpose, so there is no page to keep.
      queries.setQueryData(SESSION, null);
      notifications.show({ color: "teal", message: "Your password is changed. Log in with the new one." });
    },
  });
  const about = `You are ${user?.name}, with the role ${user?.role}.`;
  if (providerOf(user?.name))
    return (
      <Page title="Your account" about={about}>
        <Text>Your password and your groups are kept by {providerOf(user?.name)}.</Text>
      </Page>
    );
  return (
    <Page title="Your account" about={about}>
      <Paper
        component="form"
        withBorder
        p="lg"
        maw={440}
        onSubmit={(event) => {
          event.preventDefault();
          change.mutate();
        }}
      >
        <Section title="Change your password">
          <Stack gap="sm">
            <Text size="sm" c="dimmed">
              This logs you out everywhere, here too.
            </Text>
            <PasswordInput
              label="Current password"
              required
              autoComplete="current-password"
              value={current}
              onChange={setCurrent}
            />
            <PasswordInput
              label="New password"
              description="12 characters or more."
              required
              minLength={12}
              autoComplete="new-password"
              value={password}
              onChange={setPassword}
            />
            <PasswordInput
              label="Repeat it"
              required
              autoComplete="new-password"
              error={repeated && repeated !== password && "The two differ."}
              value={repeated}
              onChange={setRepeated}
            />
            <ErrorNote error={change.error} />
            <Button type="submit" disabled={repeated !== password} loading={change.isPending}>
              Change password
            </Button>
          </Stack>
        </Section>
      </Paper>
    </Page>
  );
}
