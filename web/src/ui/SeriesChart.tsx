import { Group, Table, VisuallyHidden } from "@mantine/core";
import { useElementSize } from "@mantine/hooks";
import { count } from "./format";
import classes from "./SeriesChart.module.css";

/** Null is a gap. */
type Series = { name: string; values: (number | null)[] };
type Props = {
  title: string;
  xTitle: string;
  labels: string[];
  series: Series[];
  /** For each label. Shown on hover, and read out. */
  notes?: string[];
  shape?: "bar" | "line";
  height?: number;
};

const MARGIN = { top: 18, right: 4, bottom: 38, left: 48 };
const WIDEST_BAR = 56;
const CHARACTER = 6.5;
const COLORS = ["indigo", "orange", "teal", "grape", "cyan", "pink", "lime", "gray"];
const DASHES = [undefined, "7 4", "2 3", "9 3 2 3"];
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const lookOf = (place: number) => ({
  style: { color: `var(--mantine-color-${COLORS[place % COLORS.length]}-text)` },
  strokeDasharray: DASHES[place % DASHES.length],
});

/** At least 0. A chart may have more values than a call can have arguments. */
const largest = (values: number[]) => values.reduce((a, b) => Math.max(a, b), 0);

/** Round values that reach past all of these, and past zero. */
function ticksAround(values: number[]): number[] {
  const [least, most] = [-largest(values.map((value) => -value)), largest(values)];
  const rough = Math.max((most - least) / 4, values.every(Number.isInteger) ? 1 : 0) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.floor(least / step);
  return Array.from({ length: Math.max(Math.ceil(most / step) - first, 1) + 1 }, (_, index) => (first + index) * step);
}

/** Bars or lines, as wide as its container. Screen readers get a table instead. */
export function SeriesChart({ title, xTitle, labels, series, notes, shape = "bar", height = 190 }: Props) {
  const { ref, width } = useElementSize();
  const all = series.flatMap(({ values }) => values.filter((value) => value !== null));
  const ticks = ticksAround(all);
  const [lowest, highest] = [ticks[0] ?? 0, ticks.at(-1) ?? 1];
  const floor = height - MARGIN.bottom;
  const band = Math.max(width - MARGIN.left - MARGIN.right, 1) / Math.max(labels.length, 1);
  const x = (index: number) => MARGIN.left + band * (index + 0.5);
  const y = (value: number) => floor - ((value - lowest) / (highest - lowest)) * (floor - MARGIN.top);
  const thickness = Math.min((band * 0.72) / series.length, WIDEST_BAR);
  const widthOf = (texts: string[]) => largest(texts.map(({ length }) => length)) * CHARACTER;
  const shown = labels.map((label) => (label.length > 20 ? `${label.slice(0, 19)}…` : label));
  const labelEvery = Math.ceil((widthOf(shown) + CHARACTER) / band);
  const showsValues = shape === "bar" && widthOf(all.map(short.format)) <= (series.length > 1 ? thickness : band);
  const inWords = (value: number | null | undefined, index: number) =>
    value == null ? "" : count(value) + (notes ? ` (${notes[index]})` : "");
  const lineThrough = (values: Series["values"]) =>
    values
      .map((value, index) => (value === null ? "" : `${values[index - 1] == null ? "M" : "L"}${x(index)} ${y(value)}`))
      .join("");

  function bar(value: number, place: number) {
    // A small value must not look like none.
    const length = value ? Math.max(Math.abs(y(value) - y(0)), 2) : 0;
    const top = value > 0 ? y(0) - length : y(0);
    const left = (place - series.length / 2) * thickness;
    return (
      <>
        <rect x={left} y={top} width={thickness * 0.94} height={length} rx={2} />
        {showsValues && (
          <text x={left + thickness / 2} y={top - 5} className={classes.value}>
            {short.format(value)}
          </text>
        )}
      </>
    );
  }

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
        {[...series.entries()].map(([place, { name, values }]) => (
          <g key={place} {...lookOf(place)}>
            {shape === "line" && <path d={lineThrough(values)} />}
            {[...values.entries()].map(
              ([index, value]) =>
                value !== null && (
                  <g key={index} transform={`translate(${x(index)} 0)`} strokeDasharray="none">
                    <title>{`${xTitle}: ${labels[index]}\n${name}: ${inWords(value, index)}`}</title>
                    {shape === "bar" ? bar(value, place) : <circle cy={y(value)} r={band > 8 ? 3 : 1.5} />}
                  </g>
                ),
            )}
          </g>
        ))}
        {[...shown.entries()].map(
          ([index, label]) =>
            index % labelEvery === 0 && (
              <text key={index} x={x(index)} y={floor + 15}>
                {label}
              </text>
            ),
        )}
        <text x={(MARGIN.left + width) / 2} y={height - 4}>
          {xTitle}
        </text>
      </svg>
      {/* Beside notes, the title says what the one series is. */}
      {!notes && (
        <Group aria-hidden justify="center" gap="md" fz="xs" mt={4}>
          {[...series.entries()].map(([place, { name }]) => (
            <Group key={place} gap={6}>
              <svg aria-hidden="true" width={22} height={10} {...lookOf(place)}>
                {shape === "bar" ? <rect x={12} width={10} height={10} rx={2} /> : <path d="M0 5H22" />}
              </svg>
              {name}
            </Group>
          ))}
        </Group>
      )}
      <VisuallyHidden component="div">
        <Table
          aria-label={title}
          data={{
            head: [xTitle, ...series.map(({ name }) => name)],
            body: labels.map((label, index) => [label, ...series.map(({ values }) => inWords(values[index], index))]),
          }}
        />
      </VisuallyHidden>
    </figure>
  );
}
