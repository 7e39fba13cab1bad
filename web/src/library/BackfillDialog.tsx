import { Checkbox, Group, NumberInput, ScrollArea, Table, Text, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { runsOf } from "../monitor/address";
import { FormDialog } from "../ui/FormDialog";
import { ErrorNote } from "../ui/states";
import { StatusBadge } from "../ui/status";

const SHOWN = 100;

/** Previews a scheduled workflow's past ticks, and runs those that have no completed run. */
export function BackfillDialog({ workflow: name, onClose }: { workflow: string; onClose: () => void }) {
  const navigate = useNavigate();
  const [range, setRange] = useState({ start: "", until: "", again: false });
  const [parallel, setParallel] = useState<string | number>(1);
  const send = (how: { preview: boolean; parallel: number }) =>
    ask(
      api.POST("/api/v1/workflows/{name}/backfills", {
        params: { path: { name } },
        body: { ...range, ...how, params: {} },
      }),
    );
  const { data: ticks, error } = useQuery({
    queryKey: ["backfill", name, range],
    queryFn: () => send({ preview: true, parallel: 1 }),
    enabled: !!range.start && !!range.until,
    gcTime: 0,
  });
  const day = (key: "start" | "until", label: string, description: string) => (
    <TextInput
      type="date"
      required
      {...{ label, description }}
      value={range[key]}
      onChange={(event) => setRange({ ...range, [key]: event.target.value })}
    />
  );
  const chosen = ticks?.filter((tick) => tick.chosen).length ?? 0;
  return (
    <FormDialog
      title={`Backfill ${name}`}
      verb="Start the backfill"
      size="lg"
      disabled={chosen === 0}
      action={() => send({ preview: false, parallel: Number(parallel) || 1 })}
      onClose={onClose}
      onDone={() => navigate(runsOf(name))}
    >
      <Group grow align="start">
        {day("start", "From", "In the schedule's time zone.")}
        {day("until", "Until", "This day is not included.")}
        <NumberInput
          label="At a time"
          description="The oldest go first."
          min={1}
          max={1000}
          allowDecimal={false}
          hideControls
          value={parallel}
          onChange={setParallel}
        />
      </Group>
      <Checkbox
        label="Also those that have a completed run"
        checked={range.again}
        onChange={(event) => setRange({ ...range, again: event.target.checked })}
      />
      <ErrorNote error={error} />
      {ticks && (
        <>
          <Text size="sm" role="status">
            {chosen.toLocaleString()} of {ticks.length.toLocaleString()} ticks would run, each with its own scheduled
            time.{ticks.length > SHOWN && ` These are the first ${SHOWN}.`}
          </Text>
          {ticks.length > 0 && <Ticks ticks={ticks.slice(0, SHOWN)} />}
        </>
      )}
    </FormDialog>
  );
}

function Ticks({ ticks }: { ticks: Schemas["Tick"][] }) {
  const rows = ticks.map(({ at, chosen, status }) => [
    at,
    chosen ? "Would run" : "Left out",
    status && <StatusBadge key={at} status={status} />,
  ]);
  return (
    <ScrollArea.Autosize mah="40vh" viewportProps={{ tabIndex: 0 }}>
      <Table stickyHeader data={{ head: ["Scheduled", "Backfill", "Earlier run"], body: rows }} />
    </ScrollArea.Autosize>
  );
}
