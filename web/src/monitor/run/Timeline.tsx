import { Checkbox, Text } from "@mantine/core";
import { IconFlame } from "@tabler/icons-react";
import { useVirtualizer } from "@tanstack/react-virtual";
import { useMemo, useRef, useState } from "react";
import type { Schemas } from "../../api/client";
import { StatusMark, statusColor } from "../../graph/StatusMark";
import { timeOrState } from "../../graph/timeOrState";
import { duration } from "../../ui/format";
import shared from "./run.module.css";
import classes from "./timeline.module.css";
import { useElapsed } from "./useElapsed";

type Step = Schemas["StepRun"];
type Props = { run: Schemas["Run"]; selected: string | null; onSelect: (step: string | null) => void };

const ROW_HEIGHT = 30;
const QUARTERS = [0, 0.25, 0.5, 0.75];

/** A step that a retry took over has times from before this run. */
const ran = (step: Step) => !!step.started_at && !step.reused && step.status !== "skipped";
const startOf = (step: Step) => (ran(step) ? Date.parse(step.started_at ?? "") : Number.MAX_SAFE_INTEGER);

export function Timeline({ run, selected, onSelect }: Props) {
  const [onlySlowest, setOnlySlowest] = useState(false);
  const slowest = useMemo(() => new Set(run.slowest_path), [run]);
  const steps = useMemo(
    () =>
      (run.steps ?? []).filter((step) => !onlySlowest || slowest.has(step.id)).sort((a, b) => startOf(a) - startOf(b)),
    [run, onlySlowest, slowest],
  );
  const bottleneck = steps
    .filter((step) => slowest.has(step.id) && ran(step))
    .sort((a, b) => (b.seconds ?? 0) - (a.seconds ?? 0))[0];
  const total = useElapsed(run) || 0.001;
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count: steps.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  return (
    <section className={shared.picture} aria-label="Timeline">
      <div className={shared.toolbar}>
        <Text size="sm" flex={1}>
          {bottleneck ? (
            <>
              The bottleneck is <b>{bottleneck.id}</b>: {duration(bottleneck.seconds)} of {duration(total)}.
            </>
          ) : (
            !run.finished_at && "The bottleneck shows when the run has ended."
          )}
        </Text>
        <Text size="xs" c="dimmed">
          Solid: own work. Pale: its whole stage.
        </Text>
        {slowest.size > 0 && (
          <Checkbox
            size="xs"
            label="Slowest path only"
            checked={onlySlowest}
            onChange={(event) => setOnlySlowest(event.target.checked)}
          />
        )}
      </div>
      <div ref={scroller} className={shared.scroller}>
        <div className={classes.axis} aria-hidden>
          <span />
          <span className={classes.ticks}>
            {QUARTERS.map((part) => (
              <span key={part}>{duration(part * total)}</span>
            ))}
          </span>
        </div>
        <div style={{ height: rows.getTotalSize(), position: "relative" }}>
          {rows.getVirtualItems().map(({ index, start }) => {
            const step = steps[index] as Step;
            return (
              <button
                key={step.id}
                type="button"
                className={classes.row}
                style={{ ...statusColor(step.status), top: start, height: ROW_HEIGHT }}
                aria-pressed={step.id === selected}
                onClick={() => onSelect(step.id === selected ? null : step.id)}
              >
                <span className={classes.label}>
                  <StatusMark status={step.status} />
                  <span className={classes.name} title={step.id}>
                    {step.id}
                  </span>
                  {step === bottleneck && (
                    <IconFlame size={16} role="img" aria-label="bottleneck" color="var(--mantine-color-error)" />
                  )}
                </span>
                <span className={classes.track}>{ran(step) && <Bar step={step} run={run} total={total} />}</span>
                <span className={classes.time}>{timeOrState(step)}</span>
              </button>
            );
          })}
        </div>
      </div>
    </section>
  );
}

function Bar({ step, run, total }: { step: Step; run: Schemas["Run"]; total: number }) {
  const offset = (time: string) => (Date.parse(time) - Date.parse(run.started_at ?? run.created_at)) / 1000;
  const start = Math.max(0, offset(step.started_at ?? ""));
  const span = Math.max(0.0001, (step.finished_at ? offset(step.finished_at) : total) - start);
  const percent = (part: number) => `${Math.min(100, 100 * part)}%`;
  return (
    <span className={classes.stage} style={{ left: percent(start / total), width: percent(span / total) }}>
      <span className={classes.work} style={{ width: percent(step.finished_at ? (step.seconds ?? 0) / span : 1) }} />
    </span>
  );
}
