import { Table, VisuallyHidden } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import classes from "./BarChart.module.css";
import { count } from "./format";

export type Bar = { label: string; value: number /** Shown on hover, and read out. */; note?: string };
type Props = { title: string; xTitle: string; yTitle: string; bars: Bar[]; height?: number };

const MARGIN = { top: 18, right: 4, bottom: 38, left: 40 };
const WIDEST_BAR = 56;
const CHARACTER = 6.5;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** Round values from 0 that reach past `most`. */
function ticksUpTo(most: number, whole: boolean): number[] {
  const rough = Math.max(most / 4, whole ? 1 : 0) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  return Array.from({ length: Math.max(Math.ceil(most / step), 1) + 1 }, (_, index) => index * step);
}

/** Values from zero up, as wide as its container. Screen readers get a table instead. */
export function BarChart({ title, xTitle, yTitle, bars, height = 190 }: Props) {
  const { ref, width } = useElementSize();
  const values = bars.map(({ value }) => value);
  const ticks = ticksUpTo(Math.max(0, ...values), values.every(Number.isInteger));
  const floor = height - MARGIN.bottom;
  const y = (value: number) => floor - (value / (ticks.at(-1) ?? 1)) * (floor - MARGIN.top);
  const band = Math.max(width - MARGIN.left - MARGIN.right, 1) / Math.max(bars.length, 1);
  const thickness = Math.min(band * 0.72, WIDEST_BAR);
  const bandsFor = (texts: string[]) => Math.ceil((Math.max(...texts.map(({ length }) => length)) * CHARACTER) / band);
  const labelEvery = bandsFor(bars.map(({ label }) => `${label} `));
  const showsValues = bandsFor(values.map(short.format)) <= 1;
  return (
    <figure ref={ref} className={classes.chart}>
      <figcaption>{title}</figcaption>
      <svg aria-hidden="true" width="100%" height={height}>
        {ticks.map((tick) => (
          <g key={tick} transform={`translate(0 ${y(tick)})`}>
            <line x1={MARGIN.left} x2={Math.max(width - MARGIN.right, MARGIN.left)} />
            <text x={MARGIN.left - 6} dy="0.32em" textAnchor="end">
              {short.format(tick)}
            </text>
          </g>
        ))}
        {[...bars.entries()].map(([index, { label, value, note }]) => {
          // A small value must not look like none.
          const top = value > 0 ? Math.min(y(value), floor - 2) : floor;
          return (
            <g key={index} transform={`translate(${MARGIN.left + band * (index + 0.5)} 0)`}>
              <title>{[`${xTitle}: ${label}`, `${yTitle}: ${count(value)}`, note].filter(Boolean).join("\n")}</title>
              <rect x={-thickness / 2} y={top} width={thickness} height={floor - top} rx={2} />
              {showsValues && (
                <text y={top - 5} className={classes.value}>
                  {short.format(value)}
                </text>
              )}
              {index % labelEvery === 0 && <text y={floor + 15}>{label}</text>}
            </g>
          );
        })}
        <text x={(MARGIN.left + width) / 2} y={height - 4}>
          {xTitle}
        </text>
      </svg>
      <VisuallyHidden component="div">
        <Table
          aria-label={title}
          data={{
            head: [xTitle, yTitle],
            body: bars.map(({ label, value, note }) => [label, note ? `${count(value)} (${note})` : count(value)]),
          }}
        />
      </VisuallyHidden>
    </figure>
  );
}
