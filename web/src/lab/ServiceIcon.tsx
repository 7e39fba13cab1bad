import { ThemeIcon } from "@mantine/core";
import {
  type Icon,
  IconAntenna,
  IconArrowsJoin,
  IconArrowsSort,
  IconArrowsSplit,
  IconBinary,
  IconCalendar,
  IconChartBar,
  IconChartDots,
  IconChecklist,
  IconClockPlay,
  IconCode,
  IconColumnRemove,
  IconColumns3,
  IconCopyOff,
  IconFileDigit,
  IconFileExport,
  IconFileImport,
  IconFilter,
  IconHash,
  IconInbox,
  IconLockOpen,
  IconLogin2,
  IconLogout2,
  IconMask,
  IconMathFunction,
  IconPencil,
  IconPlayerStop,
  IconRegex,
  IconRoute,
  IconRss,
  IconShieldLock,
  IconShieldSearch,
  IconSparkles,
  IconSql,
  IconStack2,
  IconSum,
  IconTimelineEvent,
  IconTransform,
  IconUserCheck,
  IconUsersGroup,
} from "@tabler/icons-react";

type Group = { title: string; color: string; icons: Record<string, Icon> };

const OTHERS: Group = { title: "More services", color: "gray", icons: {} };
export const GROUPS: Group[] = [
  {
    title: "In and out",
    color: "teal",
    icons: { input: IconLogin2, output: IconLogout2, read: IconFileImport, write: IconFileExport },
  },
  {
    title: "Mediation",
    color: "cyan",
    icons: {
      collect: IconInbox,
      decode: IconBinary,
      encode: IconFileDigit,
      sessions: IconClockPlay,
      listen: IconAntenna,
      subscribe: IconRss,
    },
  },
  {
    title: "Rows",
    color: "blue",
    icons: {
      filter: IconFilter,
      route: IconArrowsSplit,
      sort: IconArrowsSort,
      deduplicate: IconCopyOff,
      validate: IconChecklist,
      count: IconHash,
    },
  },
  {
    title: "Columns",
    color: "violet",
    icons: {
      derive: IconMathFunction,
      select: IconColumns3,
      drop: IconColumnRemove,
      rename: IconPencil,
      cast: IconTransform,
      clean: IconSparkles,
      format_dates: IconCalendar,
    },
  },
  {
    title: "Privacy",
    color: "pink",
    icons: {
      pseudonymise: IconShieldLock,
      mask: IconMask,
      anonymise: IconUsersGroup,
      assess: IconShieldSearch,
      approve: IconUserCheck,
      restore: IconLockOpen,
    },
  },
  {
    title: "Combine",
    color: "orange",
    icons: {
      join: IconArrowsJoin,
      union: IconStack2,
      aggregate: IconSum,
      sql: IconSql,
      workflow: IconRoute,
      stop: IconPlayerStop,
    },
  },
  {
    title: "Logs and charts",
    color: "green",
    icons: { extract: IconRegex, chart: IconChartBar, logstash: IconTimelineEvent, kibana: IconChartDots },
  },
  OTHERS,
];

export const groupOf = (service: string) => GROUPS.find(({ icons }) => Object.hasOwn(icons, service)) ?? OTHERS;

export function ServiceIcon({ service, size = 34 }: { service: string; size?: number }) {
  const group = groupOf(service);
  const Shape = (group !== OTHERS && group.icons[service]) || IconCode;
  return (
    <ThemeIcon component="span" variant="light" color={group.color} size={size}>
      <Shape size={size * 0.62} />
    </ThemeIcon>
  );
}
