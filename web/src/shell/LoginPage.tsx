import { Center, Group, Paper, Title } from "@mantine/core";
import { useLocation, useNavigate } from "react-router";
import { queries, SESSION } from "../api/queries";
import { LoginForm } from "./LoginForm";
import logo from "./logo.svg";

export function LoginPage() {
  const { hash, state } = useLocation();
  const code = hash.slice(1);
  const navigate = useNavigate();
  return (
    <Center component="main" h="100vh">
      <title>Log in · Towpath</title>
      <Paper withBorder shadow="sm" p="xl" w={380}>
        <Group gap="sm" mb="md">
          <img src={logo} alt="" width={32} />
          <Title order={1}>{code ? "Welcome to Towpath" : "Log in to Towpath"}</Title>
        </Group>
        <LoginForm
          key={code}
          code={code}
          onLoggedIn={(user) => {
            queries.clear();
            queries.setQueryData(SESSION, user);
            navigate(state?.from ?? "/", { replace: true });
          }}
        />
      </Paper>
    </Center>
  );
}
