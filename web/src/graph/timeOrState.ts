import type { Schemas } from "../api/client";
import { duration } from "../ui/format";

/** A time means little for a step that was skipped or cut short, and goes stale while it runs. */
export function timeOrState(step: Schemas["StepRun"]): string {
  if (step.reused) return "reused";
  return ["completed", "failed"].includes(step.status) ? duration(step.seconds) : step.status;
}
