import { BaseEdge, type Edge, type EdgeProps, getBezierPath, Handle, type NodeProps, Position } from "@xyflow/react";
import { createContext, use } from "react";
import type { Schemas } from "../api/client";
import { count } from "../ui/format";
import classes from "./graph.module.css";
import { StatusMark, statusColor } from "./StatusMark";
import { timeOrState } from "./timeOrState";

export type Shown = {
  steps: Map<string, Schemas["StepRun"]>;
  selected: string | null;
  onSelect: (step: string | null) => void;
};

/** What changes reaches the nodes this way, so that only the visible ones do any work for it. */
export const ShownContext = createContext<Shown>({ steps: new Map(), selected: null, onSelect: () => {} });

export function StepNode({ id }: NodeProps) {
  const { steps, selected, onSelect } = use(ShownContext);
  const step = steps.get(id);
  if (!step) return null;
  return (
    <>
      <Handle type="target" position={Position.Left} className={classes.handle} />
      <button
        type="button"
        className={classes.step}
        style={statusColor(step.status)}
        data-status={step.status}
        aria-pressed={selected === id}
        title={`${id} (${step.service})`}
        onClick={() => onSelect(selected === id ? null : id)}
      >
        <span className={classes.title}>
          <StatusMark status={step.status} />
          <span className={classes.cut}>{id}</span>
        </span>
        <span className={classes.facts}>
          {step.rejected ? (
            <span className={`${classes.cut} ${classes.rejected}`}>{count(step.rejected)} rejected</span>
          ) : (
            <span className={classes.cut}>{step.service.split(":").at(-1)}</span>
          )}
          <span>{timeOrState(step)}</span>
        </span>
        {step.progress != null && <span className={classes.progress} style={{ width: `${step.progress * 100}%` }} />}
      </button>
      <Handle type="source" position={Position.Right} className={classes.handle} />
    </>
  );
}

export type StepEdge = Edge<{ port: string | null }>;

/** Each dash costs time, also those far outside the view. */
const LONGEST_DASHED = 2000;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** Solid where rows flow, with their number; dashed where a step only waits. */
export function RowsEdge(edge: EdgeProps<StepEdge>) {
  const { steps, selected } = use(ShownContext);
  const [path, x, y] = getBezierPath(edge);
  const port = edge.data?.port;
  const source = steps.get(edge.source);
  const rows = port == null ? null : port ? source?.ports?.[port] : (source?.ports?.[""] ?? source?.rows_out);
  const chosen = selected === edge.source || selected === edge.target;
  const length = Math.hypot(edge.targetX - edge.sourceX, edge.targetY - edge.sourceY);
  // On the outer side of a bend, a count stays clear of the line. Those of several ports would collide there.
  const besideSource = { x: edge.sourceX + 34, y: edge.sourceY + (edge.targetY < edge.sourceY - 1 ? 17 : -7) };
  const style = {
    strokeWidth: chosen ? 2.5 : 1.5,
    stroke: chosen ? "var(--mantine-color-anchor)" : undefined,
    strokeDasharray: port == null && length < LONGEST_DASHED ? "5 4" : undefined,
    opacity: port == null && !chosen ? 0.6 : 1,
  };
  return (
    <>
      <BaseEdge path={path} style={style} interactionWidth={0} />
      {rows != null && (
        <text {...(port ? { x, y: y - 7 } : besideSource)} className={classes.count}>
          {rows < 100_000 ? count(rows) : compact.format(rows)} {rows === 1 ? "row" : rows < 1000 && "rows"}
        </text>
      )}
      {port && (
        <text x={x} y={y + 17} className={classes.count}>
          {port}
        </text>
      )}
    </>
  );
}
