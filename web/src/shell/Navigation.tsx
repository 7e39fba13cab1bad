import { Group, NavLink, Text, UnstyledButton } from "@mantine/core";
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
  IconChevronDown,
  IconChevronRight,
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
  IconServer2,
  IconShieldLock,
  IconSitemap,
  IconStack2,
  IconTable,
  IconTemplate,
  IconTool,
  IconUserCheck,
  IconUsers,
  IconVariable,
} from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { Fragment, type ReactNode, useState } from "react";
import { Link, useLocation } from "react-router";
import { useCan } from "../api/session";
import { PendingCount } from "../approvals/PendingCount";
import { dataViewsQuery } from "../charts/queries";
import { OpenCount } from "../errors/OpenCount";
import { AwaitingCount } from "../sharing/AwaitingCount";

type Entry = [path: string, label: string, icon: Icon, note?: ReactNode];

const MONITOR: Entry[] = [
  ["/", "Overview", IconLayoutDashboard],
  ["/runs", "Runs", IconActivity],
  ["/errors", "Errors", IconAlertTriangle, <OpenCount key="count" />],
  ["/approvals", "Approvals", IconUserCheck, <PendingCount key="count" />],
  ["/workers", "Workers", IconServer2],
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
  ["/admin/maintenance", "Maintenance", IconTool],
];

export function Navigation() {
  const seesRows = useCan("designer");
  const isAdmin = useCan("admin");
  // A low screen has no room for both.
  const isInAdmin = useLocation().pathname.startsWith("/admin/");
  const hasKibana = !!useQuery(dataViewsQuery).data?.length;
  const monitor = [...MONITOR, ...(seesRows ? [DASHBOARDS] : []), ...(hasKibana ? [KIBANA] : [])];
  if (!useCan("viewer")) return null;
  return (
    <>
      <Section title="Monitor" entries={monitor} staysOpen />
      <Section title="Library" entries={LIBRARY} staysOpen={!isInAdmin} />
      <Section title="Warehouse" entries={WAREHOUSE} />
      <Section title="Sharing" entries={SHARING} />
      {isAdmin && <Section title="Admin" entries={ADMIN} />}
    </>
  );
}

/** It opens while one of its pages is shown. Folded, its title has the counts of its entries. */
function Section({ title, entries, staysOpen = false }: { title: string; entries: Entry[]; staysOpen?: boolean }) {
  const { pathname } = useLocation();
  const current = entries.find(([path]) => pathname === path || pathname.startsWith(`${path}/`))?.[0];
  const opensByItself = staysOpen || !!current;
  const [isOpen, setOpen] = useState(opensByItself);
  // Not in an effect, or the entries would move a moment after the new page shows.
  const [seen, setSeen] = useState(opensByItself);
  if (seen !== opensByItself) {
    setSeen(opensByItself);
    setOpen(opensByItself);
  }
  const Chevron = isOpen ? IconChevronDown : IconChevronRight;
  return (
    <>
      <UnstyledButton
        display="block"
        w="100%"
        px="sm"
        py={3}
        mt={2}
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      >
        <Group gap={4} c="dimmed" wrap="nowrap">
          <Text span size="xs" fw={600} tt="uppercase" flex={1}>
            {title}
          </Text>
          {!isOpen && entries.map(([path, , , note]) => <Fragment key={path}>{note}</Fragment>)}
          <Chevron size={14} />
        </Group>
      </UnstyledButton>
      {isOpen &&
        entries.map(([path, label, EntryIcon, note]) => (
          <NavLink
            key={path}
            component={Link}
            to={path}
            label={label}
            leftSection={<EntryIcon size={18} />}
            rightSection={note}
            active={path === current}
            aria-current={path === current ? "page" : undefined}
            py={{ base: 6, sm: 0 }}
            bdrs="md"
          />
        ))}
    </>
  );
}
