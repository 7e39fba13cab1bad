import { isMapping, type Settings } from "../../library/forms/schema";
import { Verbatim } from "../Verbatim";

function linesOf(config: Settings, indent = ""): string[] {
  return Object.entries(config).flatMap(([key, value]) =>
    isMapping(value) && Object.keys(value).length
      ? [`${indent}${key}:`, ...linesOf(value, `${indent}  `)]
      : `${indent}${key}: ${JSON.stringify(value)}`,
  );
}

export function HopConfig({ config = {} }: { config?: Settings }) {
  const lines = linesOf(config);
  return lines.length ? <Verbatim>{lines.join("\n")}</Verbatim> : null;
}
