import { Button, Center, Group, Paper, PasswordInput, Stack, TextInput, Title } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation, useNavigate } from "react-router";
import { api, ask } from "../api/client";
import { queries, SESSION } from "../api/queries";
import { ErrorNote } from "../ui/states";
import logo from "./logo.svg";

export function LoginPage() {
  const { hash, state } = useLocation();
  const code = hash.slice(1);
  const navigate = useNavigate();
  const [name, setName] = useState("");
  const [password, setPassword] = useState("");
  const login = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/login", { body: code ? { code, password } : { name, password } })),
    meta: { inline: true },
    onSuccess: (session) => {
      queries.clear();
      queries.setQueryData(SESSION, { name: session.name, role: session.role });
      navigate(state?.from ?? "/", { replace: true });
    },
  });
  return (
    <Center component="main" h="100vh">
      <title>Log in · Towpath</title>
      <Paper
        component="form"
        withBorder
        shadow="sm"
        p="xl"
        w={380}
        onSubmit={(event) => {
          event.preventDefault();
          login.mutate();
        }}
      >
        <Stack>
          <Group gap="sm">
            <img src={logo} alt="" width={32} />
            <Title order={1}>{code ? "Welcome to Towpath" : "Log in to Towpath"}</Title>
          </Group>
          {!code && (
            <TextInput
              label="Name"
              required
              autoFocus
              autoComplete="username"
              value={name}
              onChange={(event) => setName(event.target.value)}
            />
          )}
          <PasswordInput
            label={code ? "Choose a password" : "Password"}
            description={code && "12 characters or more."}
            required
            minLength={code ? 12 : undefined}
            autoComplete={code ? "new-password" : "current-password"}
            value={password}
            onChange={(event) => setPassword(event.target.value)}
          />
          <ErrorNote error={login.error} />
          <Button type="submit" loading={login.isPending}>
            Log in
          </Button>
        </Stack>
      </Paper>
    </Center>
  );
}
