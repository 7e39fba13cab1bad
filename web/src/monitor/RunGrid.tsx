import { Paper } from "@mantine/core";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef } from "react";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { StatusMark, statusColor } from "../graph/StatusMark";
import { duration } from "../ui/format";
import { stepIn } from "./address";
import classes from "./RunGrid.module.css";

const ROW_HEIGHT = 28;

/** A column for each run, oldest on the left, and a row for each step that any of them had. */
export function RunGrid({ runs }: { runs: Schemas["Run"][] }) {
  const { columns, names } = useMemo(
    () => ({
      columns: runs.toReversed().map((run) => ({ run, steps: new Map(run.steps?.map((step) => [step.id, step])) })),
      names: [...new Set(runs.flatMap((run) => run.steps?.map((step) => step.id) ?? []))],
    }),
    [runs],
  );
  const longest = Math.max(0.001, ...runs.map((run) => run.seconds ?? 0));
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: names.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  return (
    <Paper withBorder component="section" aria-label="Runs by steps" ref={scroller} className={classes.grid}>
      <div className={classes.head}>
        <span className={classes.name}>Duration, up to {duration(longest)}</span>
        {columns.map(({ run }) => {
          const label = `Run of ${new Date(run.created_at).toLocaleString()}: ${run.status} ${duration(run.seconds)}`;
          return (
            <Link key={run.id} to={`/runs/${run.id}`} className={classes.run} aria-label={label} title={label}>
              <span
                className={classes.bar}
                style={{ ...statusColor(run.status), height: 2 + (48 * (run.seconds ?? 0)) / longest }}
              />
              <StatusMark status={run.status} />
            </Link>
          );
        })}
      </div>
      <div style={{ height: rows.getTotalSize(), position: "relative" }}>
        {rows.getVirtualItems().map(({ index, start }) => {
          const name = names[index] ?? "";
          return (
            <div key={name} className={classes.row} style={{ top: start, height: ROW_HEIGHT }}>
              <span className={classes.name} title={name}>
                {name}
              </span>
              {columns.map(({ run, steps }) => {
                const step = steps.get(name);
                if (!step) return <span key={run.id} className={classes.cell} />;
                const label = `${name}: ${step.status} ${duration(step.seconds)}`;
                return (
                  <Link
                    key={run.id}
                    to={stepIn(run.id, name)}
                    className={classes.cell}
                    aria-label={label}
                    title={label}
                  >
                    <StatusMark status={step.status} />
                  </Link>
                );
              })}
            </div>
          );
        })}
      </div>
    </Paper>
  );
}
