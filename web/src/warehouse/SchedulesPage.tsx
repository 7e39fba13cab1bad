import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { addressOf, listQuery, workflowStatesQuery } from "../library/definitions";
import { useWorkflowActions } from "../library/useWorkflowActions";
import { LastRun, triggersOf } from "../library/workflowCells";
import { useDialog } from "../ui/actions";
import { nameColumn, Quiet, textColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { TextLink } from "../ui/links";
import { DesignedPage } from "./DesignedPage";
import { ScheduleDialog } from "./ScheduleDialog";

type Schedule = Schemas["Listed"] & { workflow?: Schemas["WorkflowState"] };

const REFRESH_MS = 5000;
const startsOf = ({ workflow }: Schedule) => workflow && triggersOf(workflow);

const COLUMNS: Column<Schedule>[] = [
  nameColumn(),
  {
    title: "Workflow",
    cell: ({ workflow }) =>
      workflow ? <TextLink to={addressOf(workflow)}>{workflow.name}</TextLink> : <Quiet>No loads to run</Quiet>,
  },
  textColumn("Triggers", startsOf),
  { title: "Last run", width: 150, cell: ({ workflow }) => workflow && <LastRun of={workflow} /> },
  timeColumn("Next run", (row) => row.workflow?.next_at),
];

export function SchedulesPage() {
  const workflows = useQuery({ ...workflowStatesQuery, refetchInterval: REFRESH_MS }).data ?? [];
  const { dialog, ...dialogs } = useDialog();
  const { start, runs, backfill, pause } = useWorkflowActions(dialogs);
  const withWorkflow = (row: Schedule): Schedule => ({
    ...row,
    workflow: workflows.find(({ generated_from }) => generated_from === `schedule/${row.name}`),
  });
  return (
    <>
      <DesignedPage
        kind="schedule"
        title="Schedules"
        about="Each becomes a workflow of the loads that select it, and the unscheduled loads downstream of them."
        hint="Make one, then select it in the first loads of a pipeline."
        query={useQuery({ ...listQuery("schedule"), select: (rows) => rows.map(withWorkflow) })}
        columns={COLUMNS}
        words={(row) => [row.description, startsOf(row)]}
        more={({ workflow }) => (workflow ? [start, runs, backfill, pause].map((action) => action(workflow)) : [])}
        Dialog={ScheduleDialog}
      />
      {dialog}
    </>
  );
}
