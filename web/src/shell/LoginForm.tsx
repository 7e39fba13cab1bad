import { Anchor, Button, PasswordInput, Stack, TextInput } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { ErrorNote } from "../ui/states";

type Props = {
  /** That of an invitation, with which a password is chosen. */
  code?: string;
  /** The only user who may log in here. */
  user?: string;
  onLoggedIn: (user: Schemas["Identity"]) => void;
};

export function LoginForm({ code, user, onLoggedIn }: Props) {
  const [name, setName] = useState(user ?? "");
  const [password, setPassword] = useState("");
  const [repeated, setRepeated] = useState("");
  const login = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/login", { body: code ? { code, password } : { name, password } })),
    meta: { inline: true },
    gcTime: 0,
    onSuccess: ({ name, role }) => onLoggedIn({ name, role }),
  });
  const differs = !!code && repeated !== password;
  return (
    <Stack
      component="form"
      onSubmit={(event) => {
        event.preventDefault();
        login.mutate();
      }}
    >
      {!code && (
        <TextInput
          label="Name"
          required
          readOnly={!!user}
          autoFocus={!user}
          autoComplete="username"
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
      )}
      <PasswordInput
        label={code ? "Choose a password" : "Password"}
        description={code && "12 characters or more."}
        required
        data-autofocus
        minLength={code ? 12 : undefined}
        autoComplete={code ? "new-password" : "current-password"}
        value={password}
        onChange={(event) => setPassword(event.target.value)}
      />
      {code && (
        <PasswordInput
          label="Repeat it"
          required
          autoComplete="new-password"
          value={repeated}
          error={!password.startsWith(repeated) && "The two differ."}
          onChange={(event) => setRepeated(event.target.value)}
        />
      )}
      <ErrorNote error={login.error} />
      <Button type="submit" disabled={differs} loading={login.isPending}>
        Log in
      </Button>
      {code && (
        <Anchor component={Link} to="/login" size="sm" ta="center" underline="always">
          Used this link before? Go to the login
        </Anchor>
      )}
    </Stack>
  );
}
