import { Button, Group, NativeSelect, Select, TextInput } from "@mantine/core";
import { Link } from "react-router";
import { useAddress } from "../ui/address";
import { STATUSES, type Status } from "../ui/status";

const TRIGGERS = [
  "manual",
  "cron",
  "at",
  "change",
  "after",
  "webhook",
  "event",
  "backfill",
  "retry",
  "call",
  "file",
  "replay",
  "deploy",
  "transfer",
  "delivery",
];
const ANY = { value: "", label: "Any" };

/** The start of a day in the browser's time zone, or of a later one. */
function midnight(day: string | null, daysLater = 0): string | undefined {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.getFullYear() >= 1970 && time.getFullYear() < 9999 ? time.toISOString() : undefined;
}

export function filtersIn(address: URLSearchParams) {
  return {
    workflow: address.get("workflow") ?? undefined,
    status: (address.get("status") as Status | null) ?? undefined,
    trigger: address.get("trigger") ?? undefined,
    parent: address.get("parent") ?? undefined,
    since: midnight(address.get("from")),
    until: midnight(address.get("to"), 1),
  };
}

export function RunFilters({ workflows }: { workflows: string[] }) {
  const [address, change] = useAddress();
  const workflow = address.get("workflow");
  const bound = (name: string) => ({
    value: address.get(name) ?? "",
    onChange: (event: { target: { value: string } }) => change({ [name]: event.target.value, before: null }),
  });
  return (
    <Group align="flex-end" gap="sm">
      <Select
        label="Workflow"
        placeholder="Any"
        searchable
        limit={100}
        nothingFoundMessage="No such workflow"
        data={workflow && !workflows.includes(workflow) ? [workflow, ...workflows] : workflows}
        value={workflow}
        onChange={(value) => change({ workflow: value, before: null })}
      />
      <NativeSelect label="Status" w={130} data={[ANY, ...Object.keys(STATUSES)]} {...bound("status")} />
      <NativeSelect label="Trigger" w={130} data={[ANY, ...TRIGGERS]} {...bound("trigger")} />
      <TextInput label="From" type="date" {...bound("from")} />
      <TextInput label="To" type="date" {...bound("to")} />
      {address.size > 0 && (
        <Button component={Link} to="/runs" variant="default">
          Clear filters
        </Button>
      )}
    </Group>
  );
}
