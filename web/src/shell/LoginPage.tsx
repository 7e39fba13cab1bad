import { Center, Divider, Group, Paper, Stack, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { useLocation, useNavigate } from "react-router";
import { queries, SESSION } from "../api/queries";
import { providersQuery } from "../api/signOn";
import { ErrorNote } from "../ui/states";
import { LoginForm } from "./LoginForm";
import logo from "./logo.svg";
import { SignOnButtons } from "./SignOnButtons";

/** Why single sign-on has just failed. The server leaves that in a cookie. */
function useRefusal() {
  const [text] = useState(() => document.cookie.match(/(?:^|; )towpath_refusal=([^;]+)/)?.[1]);
  useEffect(() => {
    // biome-ignore lint/suspicious/noDocumentCookie: older browsers have no Cookie Store.
    document.cookie = "towpath_refusal=; max-age=0; path=/";
  }, []);
  return text ? new Error(new URLSearchParams(`text=${text}`).get("text") ?? "") : null;
}

export function LoginPage() {
  const { hash, search, state } = useLocation();
  const code = hash.slice(1);
  const navigate = useNavigate();
  const providers = useQuery({ ...providersQuery, enabled: !code }).data ?? [];
  const refusal = useRefusal();
  const asked = new URLSearchParams(search).get("next") ?? "";
  const next: string = state?.from ?? (/^\/\w/.test(asked) ? asked : "/");
  return (
    <Center component="main" mih="100vh">
      <title>Log in · Towpath</title>
      <Paper withBorder shadow="sm" p="xl" w={380}>
        <Group gap="sm" mb="md">
          <img src={logo} alt="" width={32} />
          <Title order={1}>{code ? "Welcome to Towpath" : "Log in to Towpath"}</Title>
        </Group>
        {!code && (refusal || providers.length > 0) && (
          <Stack mb="sm">
            <ErrorNote error={refusal} />
            <SignOnButtons providers={providers} next={next} />
            <Divider label="or with a password" />
          </Stack>
        )}
        <LoginForm
          key={code}
          code={code}
          onLoggedIn={(user) => {
            queries.clear();
            queries.setQueryData(SESSION, user);
            navigate(next, { replace: true });
          }}
        />
      </Paper>
    </Center>
  );
}
