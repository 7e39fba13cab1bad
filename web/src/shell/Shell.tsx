import { AppShell, Burger, Group, ScrollArea, Text } from "@mantine/core";
import { useState } from "react";
import { Navigate, Outlet, useLocation } from "react-router";
import { useSession } from "../api/session";
import { ErrorNote, Loading } from "../ui/states";
import { AccountMenu } from "./AccountMenu";
import logo from "./logo.svg";
import { Navigation } from "./Navigation";
import { SessionEnded } from "./SessionEnded";

export function Shell() {
  const session = useSession();
  const location = useLocation();
  // On a narrow screen the menu covers the page, so going anywhere closes it.
  const [openedAt, setOpenedAt] = useState<object>();
  const isOpen = openedAt === location;
  if (session.isPending) return <Loading />;
  if (session.data === undefined) return <ErrorNote error={session.error} />;
  if (!session.data) return <Navigate to="/login" replace state={{ from: location.pathname + location.search }} />;
  return (
    <AppShell
      header={{ height: { base: 48, sm: 0 } }}
      navbar={{ width: 184, breakpoint: "sm", collapsed: { mobile: !isOpen } }}
    >
      <AppShell.Header hiddenFrom="sm" bg="var(--towpath-navigation)">
        <Group h="100%" px="sm" gap={4}>
          <Burger
            size="sm"
            opened={isOpen}
            aria-label="Menu"
            aria-expanded={isOpen}
            onClick={() => setOpenedAt(isOpen ? undefined : location)}
          />
          <Brand />
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="xs" aria-label="Main" bg="var(--towpath-navigation)" visibleFrom={isOpen ? undefined : "sm"}>
        <AppShell.Section visibleFrom="sm">
          <Brand />
        </AppShell.Section>
        <AppShell.Section grow component={ScrollArea} type="auto" scrollbarSize={6}>
          <Navigation />
        </AppShell.Section>
        <AccountMenu user={session.data} />
      </AppShell.Navbar>
      <AppShell.Main>
        <Outlet />
      </AppShell.Main>
      {session.data.hasEnded && <SessionEnded user={session.data.name} />}
    </AppShell>
  );
}

function Brand() {
  return (
    <Group gap="xs" px="xs" py={4}>
      <img src={logo} alt="" width={26} />
      <Text fw={700} size="lg">
        Towpath
      </Text>
    </Group>
  );
}
