import { Anchor, Text } from "@mantine/core";
import { IconLock, IconLockOpen } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { When } from "./format";
import type { Column } from "./Grid";
import { Prose } from "./Prose";

export function Quiet({ children }: { children: ReactNode }) {
  return (
    <Text span size="sm" c="dimmed">
      {children}
    </Text>
  );
}

function LockMark({ encrypted, locked }: { encrypted?: boolean; locked?: boolean }) {
  if (!encrypted && !locked) return null;
  const [Mark, label] = locked ? [IconLock, "Encrypted"] : [IconLockOpen, "Encrypted, and unlocked for you"];
  return <Mark size={14} role="img" aria-label={label} title={label} style={{ marginLeft: 6, verticalAlign: -2 }} />;
}

export function nameColumn<
  Row extends { name: string; description?: string; encrypted?: boolean; locked?: string[] | boolean },
>(address?: (row: Row) => string): Column<Row> {
  return {
    title: "Name",
    sortBy: (row) => row.name,
    cell: (row) => (
      <>
        {address ? (
          <Anchor component={Link} to={address(row)} size="sm" fw={600}>
            {row.name}
          </Anchor>
        ) : (
          <Text span size="sm" fw={600}>
            {row.name}
          </Text>
        )}
        <LockMark encrypted={row.encrypted} locked={Array.isArray(row.locked) ? row.locked.length > 0 : row.locked} />
        {row.description && (
          <Text size="xs" c="dimmed" lineClamp={2}>
            <Prose text={row.description} />
          </Text>
        )}
      </>
    ),
  };
}

export function timeColumn<Row>(title: string, time: (row: Row) => string | null | undefined, none = "–"): Column<Row> {
  return {
    title,
    width: 150,
    sortBy: (row) => Date.parse(time(row) ?? "") || 0,
    cell: (row) => (time(row) ? <When time={time(row)} /> : <Quiet>{none}</Quiet>),
  };
}

export function textColumn<Row>(
  title: string,
  text: (row: Row) => string | null | undefined,
  width?: number,
): Column<Row> {
  return { title, width, sortBy: (row) => text(row) ?? "", cell: (row) => text(row) || <Quiet>–</Quiet> };
}
