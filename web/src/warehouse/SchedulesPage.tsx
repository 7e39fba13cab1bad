import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { addressOf, listQuery, workflowStatesQuery } from "../library/definitions";
import { nameColumn, Quiet, textColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { TextLink } from "../ui/links";
import { DesignedPage } from "./DesignedPage";
import { ScheduleDialog } from "./dialogs";

type Schedule = Schemas["Listed"] & { workflow?: Schemas["WorkflowState"] };

const triggersOf = ({ workflow }: Schedule) =>
  workflow?.triggers.map(({ source, subject }) => `${source} ${subject}`).join(", ");

const COLUMNS: Column<Schedule>[] = [
  nameColumn(),
  {
    title: "Workflow",
    cell: ({ workflow }) =>
      workflow ? <TextLink to={addressOf(workflow)}>{workflow.name}</TextLink> : <Quiet>No loads to run</Quiet>,
  },
  textColumn("Triggers", triggersOf),
  timeColumn("Next run", (row) => row.workflow?.next_at),
];

export function SchedulesPage() {
  const workflows = useQuery(workflowStatesQuery).data ?? [];
  const withWorkflow = (row: Schedule): Schedule => ({
    ...row,
    workflow: workflows.find(({ generated_from }) => generated_from === `schedule/${row.name}`),
  });
  return (
    <DesignedPage
      kind="schedule"
      title="Schedules"
      about="Each becomes a workflow of the loads that select it, and the unscheduled loads downstream of them."
      hint="Make one, then select it in the first loads of a pipeline."
      query={useQuery({ ...listQuery("schedule"), select: (rows) => rows.map(withWorkflow) })}
      columns={COLUMNS}
      words={(row) => [row.description, triggersOf(row)]}
      Dialog={ScheduleDialog}
    />
  );
}
