import { Box, Text } from "@mantine/core";
import { count, plural } from "../../ui/format";
import { SeriesChart } from "../../ui/SeriesChart";
import { Facts } from "./Facts";
import classes from "./privacy.module.css";

type Attributes = Record<string, unknown>;
type Bucket = { from: number; to: number; classes: number; rows: number };
type Figure = { label: string; about: (value: number) => string; show?: (value: number) => string };

const percent = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });

const FIGURES: Record<string, Figure> = {
  k: {
    label: "k-anonymity",
    about: (k) =>
      k > 1
        ? `Each row looks like at least ${plural(k - 1, "other")}.`
        : k
          ? "Some rows stand alone."
          : "There are no rows.",
  },
  l: {
    label: "l-diversity",
    about: (l) =>
      l === 1
        ? "In some class, all rows share a sensitive value."
        : `Each class has at least ${count(l)} different sensitive values.`,
  },
  t: {
    label: "t-closeness",
    // Rounded up, so that it never looks better than it is.
    show: (t) => String(Math.ceil(t * 1000 - 1e-9) / 1000 + 0),
    about: () => "How far a class strays from the whole. Lower is safer.",
  },
  unique_rows: {
    label: "Unique rows",
    about: (rows) =>
      rows ? "Their quasi-identifiers single them out." : "No row can be singled out by its quasi-identifiers.",
  },
  classes: { label: "Classes", about: () => "Groups of rows with the same quasi-identifiers." },
  suppressed: { label: "Suppressed rows", about: () => "Left out to reach the targets." },
  information_loss: { label: "Information loss", show: percent.format, about: () => "At 0%, all detail is kept." },
};

/** A k says nothing without the columns that it is about, and those that it is not. */
const COLUMNS = { quasi_identifiers: "Quasi-identifiers", sensitive: "Sensitive", unprotected: "Not protected" };

const isBucket = (value: unknown): value is Bucket =>
  ["from", "to", "classes", "rows"].every((key) => typeof Object(value)[key] === "number");

/** By its shape, so that users' own steps can give one too. */
export const isPrivacyReport = ({ k, class_sizes: sizes }: Attributes = {}) =>
  typeof k === "number" && Array.isArray(sizes) && sizes.every(isBucket);

export function privacyInOneLine({ k, suppressed, information_loss: loss, unprotected }: Attributes = {}): string {
  const figures = [
    `k = ${count(Number(k))}`,
    typeof suppressed === "number" && `${plural(suppressed, "row")} suppressed`,
    typeof loss === "number" && `${percent.format(loss)} of information lost`,
  ]
    .filter(Boolean)
    .join(", ");
  const exposed = Array.isArray(unprotected) ? unprotected.join(", ") : "";
  return exposed ? `${figures}. Not protected: ${exposed}` : figures;
}

export function PrivacyReport({ attributes }: { attributes: Attributes }) {
  const { class_sizes: sizes, ...rest } = attributes;
  const buckets = [sizes].flat().filter(isBucket);
  const columns = Object.entries(COLUMNS).flatMap(([name, label]) => {
    const names = rest[name];
    return Array.isArray(names) ? [[label, names.join(", ") || "no columns"]] : [];
  });
  const others = Object.entries(rest).filter(
    ([name, value]) => !(name in FIGURES && typeof value === "number") && !(name in COLUMNS && Array.isArray(value)),
  );
  return (
    <div className={classes.report}>
      {columns.length > 0 && (
        <div style={{ gridColumn: "1 / -1" }}>
          <Facts of={Object.fromEntries(columns)} />
        </div>
      )}
      <div className={classes.figures}>
        {Object.entries(FIGURES).map(([name, { label, about, show = count }]) => {
          const value = rest[name];
          if (typeof value !== "number") return null;
          const exposes = (["k", "l"].includes(name) && value === 1) || (name === "unique_rows" && value > 0);
          return (
            <Box key={name} role="group" aria-label={label}>
              <Text size="sm" fw={600}>
                {label}
              </Text>
              <Text fz="lg" fw={650} lh={1.1} c={exposes ? "var(--mantine-color-error)" : undefined}>
                {show(value)}
              </Text>
              <Text size="xs" c="dimmed">
                {about(value)}
              </Text>
            </Box>
          );
        })}
      </div>
      {buckets.length > 0 && (
        <SeriesChart
          title="Rows by the size of their class"
          height={230}
          xTitle="Class size"
          labels={buckets.map(({ from, to }) => (from === to ? count(from) : `${count(from)}–${count(to)}`))}
          series={[{ name: "Rows", values: buckets.map(({ rows }) => rows) }]}
          notes={buckets.map(({ classes }) => `in ${plural(classes, "class", "classes")}`)}
        />
      )}
      {others.some(([, value]) => value != null) && <Facts of={Object.fromEntries(others)} />}
    </div>
  );
}
