import { AppShell, Group, NavLink, ScrollArea, Text } from "@mantine/core";
import {
  type Icon,
  IconActivity,
  IconAffiliate,
  IconAlertTriangle,
  IconArrowsExchange,
  IconBell,
  IconBook2,
  IconCalendarTime,
  IconChartBar,
  IconChartDots,
  IconContract,
  IconDatabase,
  IconGauge,
  IconHistory,
  IconKey,
  IconLayoutDashboard,
  IconLock,
  IconPackageExport,
  IconPuzzle,
  IconRoute,
  IconShieldLock,
  IconSitemap,
  IconStack2,
  IconTable,
  IconTemplate,
  IconUserCheck,
  IconUsers,
  IconVariable,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, Navigate, Outlet, useLocation } from "react-router";
import { type Role, useCan, useSession } from "../api/session";
import { PendingCount } from "../approvals/PendingCount";
import { dataViewsQuery } from "../charts/queries";
import { OpenCount } from "../errors/OpenCount";
import { AwaitingCount } from "../sharing/AwaitingCount";
import { ErrorNote, Loading } from "../ui/states";
import { AccountMenu } from "./AccountMenu";
import logo from "./logo.svg";
import { SessionEnded } from "./SessionEnded";

type Entry = [path: string, label: string, icon: Icon, note?: ReactNode];

const MONITOR: Entry[] = [
  ["/", "Overview", IconLayoutDashboard],
  ["/runs", "Runs", IconActivity],
  ["/errors", "Errors", IconAlertTriangle, <OpenCount key="count" />],
  ["/approvals", "Approvals", IconUserCheck, <PendingCount key="count" />],
];
const DASHBOARDS: Entry = ["/dashboards", "Dashboards", IconChartBar];
const KIBANA: Entry = ["/kibana", "Kibana", IconChartDots];
const LIBRARY: Entry[] = [
  ["/workflows", "Workflows", IconRoute],
  ["/groups", "Groups", IconStack2],
  ["/services", "Services", IconPuzzle],
  ["/resources", "Resources", IconDatabase],
  ["/references", "References", IconVariable],
  ["/templates", "Templates", IconTemplate],
  ["/encryption", "Encryption", IconShieldLock],
];
const WAREHOUSE: Entry[] = [
  ["/entities", "Entities", IconTable],
  ["/schedules", "Schedules", IconCalendarTime],
  ["/lineage", "Lineage", IconSitemap],
];
const SHARING: Entry[] = [
  ["/partners", "Partners", IconAffiliate],
  ["/catalogue", "Catalogue", IconBook2],
  ["/offerings", "Offerings", IconPackageExport],
  ["/contracts", "Contracts", IconContract, <AwaitingCount key="count" />],
  ["/transfers", "Transfers", IconArrowsExchange],
];
const ADMIN: Entry[] = [
  ["/admin/users", "Users", IconUsers],
  ["/admin/tokens", "Tokens", IconKey],
  ["/admin/secrets", "Secrets", IconLock],
  ["/admin/pools", "Pools", IconGauge],
  ["/admin/alerts", "Alerts", IconBell],
  ["/admin/audit", "Audit trail", IconHistory],
];

export function Shell() {
  const session = useSession();
  const { pathname, search } = useLocation();
  if (session.isPending) return <Loading />;
  if (session.data === undefined) return <ErrorNote error={session.error} />;
  if (!session.data) return <Navigate to="/login" replace state={{ from: pathname + search }} />;
  return (
    <AppShell navbar={{ width: 184, breakpoint: 0 }}>
      <AppShell.Navbar p="xs" aria-label="Main" bg="var(--towpath-navigation)">
        <Group gap="xs" p="xs">
          <img src={logo} alt="" width={26} />
          <Text fw={700} size="lg">
            Towpath
          </Text>
        </Group>
        <AppShell.Section grow component={ScrollArea}>
          <MonitorSection />
          <Section title="Library" needs="viewer" entries={LIBRARY} />
          <Section title="Warehouse" needs="viewer" entries={WAREHOUSE} />
          <Section title="Sharing" needs="viewer" entries={SHARING} />
          <Section title="Admin" needs="admin" entries={ADMIN} />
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

function MonitorSection() {
  const seesRows = useCan("designer");
  const hasKibana = !!useQuery(dataViewsQuery).data?.length;
  const entries = [...MONITOR, ...(seesRows ? [DASHBOARDS] : []), ...(hasKibana ? [KIBANA] : [])];
  return <Section title="Monitor" needs="viewer" entries={entries} />;
}

function Section({ title, needs, entries }: { title: string; needs: Role; entries: Entry[] }) {
  const { pathname } = useLocation();
  if (!useCan(needs)) return null;
  return (
    <>
      <Text size="xs" c="dimmed" fw={600} tt="uppercase" px="sm" mt="xs" mb={2}>
        {title}
      </Text>
      {entries.map(([path, label, EntryIcon, note]) => {
        const active = pathname === path || pathname.startsWith(`${path}/`);
        return (
          <NavLink
            key={path}
            component={Link}
            to={path}
            label={label}
            leftSection={<EntryIcon size={18} />}
            rightSection={note}
            active={active}
            aria-current={active ? "page" : undefined}
            py={2}
            bdrs="md"
          />
        );
      })}
    </>
  );
}
