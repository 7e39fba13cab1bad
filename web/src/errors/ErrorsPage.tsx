import { Autocomplete, Button, Group, Select, Switch, Text, TextInput } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useCan } from "../api/session";
import { useDialog } from "../ui/actions";
import { TYPING_MS, useAddressText, useFilter } from "../ui/address";
import { count, plural } from "../ui/format";
import { Page } from "../ui/Page";
import { Pager } from "../ui/Pager";
import { Empty, Loaded } from "../ui/states";
import { CorrectAllDialog, DiscardDialog, ReplayDialog } from "./dialogs";
import { choiceOf, type Filter, openQuery, readsCells, reasonText, type Search, searchQuery } from "./queries";
import { RejectDialog } from "./RejectDialog";
import { RejectTable } from "./RejectTable";

const PAGE = 50;
const REFRESH_MS = 2000;
const REASONS_SHOWN = 6;
const STATES = ["open", "replaying", "replayed", "discarded", "all"] as const;

export function ErrorsPage() {
  const designs = useCan("designer");
  const open = useQuery(openQuery).data ?? [];
  const [workflow, step] = [useFilter("workflow", "Workflow"), useFilter("step", "Step")];
  const [run, source] = [useFilter("run", "Run"), useFilter("source", "Source")];
  const [column, reason] = [useFilter("column", "Column"), useFilter("reason", "Reason")];
  const [chosenState, setState] = useAddressText("state");
  // A cell's value must stay out of the address, and so out of the browser's history.
  const [text, setText] = useState("");
  const [settledText] = useDebouncedValue(text, TYPING_MS);
  const [values, setValues] = useState(false);
  const state = STATES.find((each) => each === chosenState) ?? "open";
  const filter: Filter = {
    workflow: workflow.wanted || null,
    step: step.wanted || null,
    run: run.wanted || null,
    source: source.wanted,
    column: column.wanted,
    reason: reason.wanted,
    text: settledText,
  };
  const reasons =
    useQuery({ ...searchQuery({ ...filter, state, reasons: true }, open), placeholderData: keepPreviousData }).data
      ?.reasons ?? [];
  const distinct = (names: string[]) => [...new Set(names)].sort();
  const workflows = distinct(open.map((each) => each.workflow));
  return (
    <Page title="Errors" about="Rejected records and files. Each open one can be corrected, and replayed once.">
      <Group gap="xs" align="flex-end">
        <Autocomplete {...workflow.field} w={140} data={workflows} />
        <Autocomplete {...step.field} w={140} data={distinct(open.map((each) => each.step))} />
        {[source, column, reason, ...(run.field.value ? [run] : [])].map(({ field }) => (
          <Autocomplete key={field.label} {...field} w={140} />
        ))}
        {designs && (
          <TextInput label="In a cell" w={140} value={text} onChange={(event) => setText(event.currentTarget.value)} />
        )}
        <Select label="State" w={120} data={STATES} value={state} onChange={(next) => setState(next ?? "")} />
      </Group>
      {reasons.length > 1 && (
        <Group gap={6} role="group" aria-label="The commonest reasons">
          {reasons.slice(0, REASONS_SHOWN).map((each) => (
            <Button
              key={`${each.step}/${reasonText(each)}`}
              size="compact-xs"
              variant="default"
              maw={420}
              title={reasonText(each)}
              leftSection={<b>{count(each.count)}</b>}
              fw={400}
              onClick={() => {
                step.field.onChange(each.step);
                column.field.onChange(each.column ?? "");
                reason.field.onChange(each.reason.slice(0, 200));
              }}
            >
              <Text span inherit truncate lh={1.5}>
                {reasonText(each)}
              </Text>
            </Button>
          ))}
        </Group>
      )}
      <Matches
        key={JSON.stringify([filter, state])}
        filter={filter}
        search={{ ...filter, state, values }}
        onlyWorkflow={workflows.length === 1 ? workflows[0] : undefined}
        onValues={setValues}
      />
    </Page>
  );
}

type Props = { filter: Filter; search: Search; onlyWorkflow?: string; onValues: (shown: boolean) => void };

function Matches({ filter, search, onlyWorkflow, onValues }: Props) {
  const [operates, designs] = [useCan("operator"), useCan("designer")];
  const [page, setPage] = useState(1);
  const [selected, setSelected] = useState<string[]>([]);
  const { dialog, open, close } = useDialog();
  const found = useQuery({
    ...searchQuery({ ...search, offset: (page - 1) * PAGE, limit: PAGE }, useQuery(openQuery).data),
    placeholderData: keepPreviousData,
    refetchInterval: ({ state }) =>
      !readsCells(search) && !!state.data?.rejects.some((each) => each.state === "replaying") && REFRESH_MS,
  });
  const total = found.data?.total ?? 0;
  const pages = Math.max(1, Math.ceil(total / PAGE));
  if (page > pages) setPage(pages);
  const which = { ...filter, workflow: filter.workflow ?? onlyWorkflow };
  const takesAll = search.state === "open" && !!(which.workflow || which.run);
  const choice = selected.length ? choiceOf(selected) : takesAll && { which, expect: total };
  const done = () => {
    setSelected([]);
    close();
  };
  const button = (verb: string, Dialog: typeof ReplayDialog, variant = "default") => (
    <Button
      variant={variant}
      disabled={!choice}
      onClick={() => choice && open(<Dialog choice={choice} onClose={done} />)}
    >
      {`${verb} ${selected.length ? count(selected.length) : "all"}`}
    </Button>
  );
  return (
    <>
      <Loaded query={found}>
        {({ rejects: shown }) =>
          total ? (
            <>
              <Group gap="xs">
                <Text size="sm" flex={1} miw={160} role="status">
                  {plural(total, "reject")}.
                  {operates && !choice && " To act on them, select some, or a workflow's open ones."}
                </Text>
                {designs && (
                  <Switch
                    label="Show cells (audited)"
                    checked={search.values}
                    onChange={(event) => onValues(event.currentTarget.checked)}
                  />
                )}
                {designs && button("Correct", CorrectAllDialog)}
                {designs && button("Discard", DiscardDialog)}
                {operates && button("Replay", ReplayDialog, "filled")}
              </Group>
              <RejectTable
                rejects={shown}
                selected={operates ? selected : null}
                onSelect={setSelected}
                onOpen={(id) => open(<RejectDialog id={id} onClose={close} />)}
              />
            </>
          ) : (
            <Empty title="No rejects match">
              Records come here from a step with “on_error: reject”, and files when “collect” sets them aside.
            </Empty>
          )
        }
      </Loaded>
      <Pager pages={pages} page={page} onChange={setPage} />
      {dialog}
    </>
  );
}
