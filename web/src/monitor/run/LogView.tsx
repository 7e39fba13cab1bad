import { Checkbox, NativeSelect, Text, TextInput } from "@mantine/core";
import { IconSearch } from "@tabler/icons-react";
import { useDeferredValue, useMemo, useState } from "react";
import type { Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { count, plural } from "../../ui/format";
import { isActive } from "../../ui/status";
import { LogRows, type Row } from "./LogRows";
import classes from "./run.module.css";

type Props = { run: Schemas["Run"]; logs: Schemas["LogLine"][]; step: string | null };

const LEVELS = [
  { value: "", label: "All levels" },
  { value: "warning error", label: "Warnings and errors" },
  { value: "error", label: "Errors" },
];

export function LogView({ run, logs, step }: Props) {
  const [typed, setTyped] = useState("");
  const [levels, setLevels] = useState("");
  const [follows, setFollows] = useState(isActive(run.status));
  const search = useDeferredValue(typed.toLowerCase());
  const lines = useDeferredValue(logs);
  const matching = useMemo(
    () =>
      lines.filter(
        (line) =>
          (!step || line.step === step) &&
          (!levels || levels.includes(line.level)) &&
          (!search || line.text.toLowerCase().includes(search)),
      ),
    [lines, step, levels, search],
  );
  const rows = useMemo(() => rowsOf(matching), [matching]);
  const seesPrinted = useCan("designer");
  return (
    <div className={classes.pane}>
      <div className={classes.toolbar}>
        <TextInput
          type="search"
          aria-label="Search the log"
          placeholder={step ? `Search the log of ${step}` : "Search the log"}
          size="xs"
          w={240}
          leftSection={<IconSearch size={14} />}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
        <NativeSelect
          aria-label="Level"
          size="xs"
          data={LEVELS}
          value={levels}
          onChange={(event) => setLevels(event.target.value)}
        />
        <Text size="xs" c="dimmed" flex={1}>
          {matching.length < lines.length && `${count(matching.length)} of `}
          {plural(lines.length, "line")}
          {!seesPrinted && ". What code has printed needs the role designer."}
        </Text>
        <Checkbox size="xs" label="Follow" checked={follows} onChange={(event) => setFollows(event.target.checked)} />
      </div>
      {rows.length ? (
        <LogRows rows={rows} search={search} follows={follows} onLeaveEnd={() => setFollows(false)} />
      ) : (
        <Text size="sm" c="dimmed" ta="center" m="auto">
          {lines.length ? "No line matches." : "The log is empty."}
        </Text>
      )}
    </div>
  );
}

/** A traceback becomes several rows, because rows of one height scroll without being measured. */
function rowsOf(lines: Schemas["LogLine"][]): Row[] {
  const rows: Row[] = [];
  for (const line of lines) {
    if (!line.text.includes("\n")) rows.push(line);
    else for (const [part, text] of line.text.trimEnd().split("\n").entries()) rows.push({ ...line, text, part });
  }
  return rows;
}
