import type { CSSProperties } from "react";
import { STATUSES, type Status } from "../ui/status";
import classes from "./graph.module.css";

/** Sets `--status` for an element and all within it. */
export const statusColor = (status: Status) =>
  ({ "--status": `var(--mantine-color-${STATUSES[status].color}-6)` }) as CSSProperties;

/** A status where there is no room for its name. */
export function StatusMark({ status }: { status: Status }) {
  const { Icon, color } = STATUSES[status];
  return (
    <span className={classes.mark} style={statusColor(status)} role="img" aria-label={status}>
      <Icon size={14} stroke={3} color={`var(--mantine-color-${color}-text)`} />
    </span>
  );
}
