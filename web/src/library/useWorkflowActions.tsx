import {
  IconActivity,
  IconBolt,
  IconCalendarRepeat,
  IconPlayerPause,
  IconPlayerPlay,
  IconPlayerStop,
  IconRocket,
} from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { StopDialog } from "../deployments/StopDialog";
import { runsOf } from "../monitor/address";
import { RunDialog } from "../monitor/RunDialog";
import type { Action, Dialogs } from "../ui/actions";
import { BackfillDialog } from "./BackfillDialog";

type Workflow = Pick<Schemas["WorkflowState"], "name" | "paused" | "triggers">;

/** What can be done to a workflow from a row of any table. An action is false where it does not apply. */
export function useWorkflowActions({ open, close }: Dialogs) {
  const navigate = useNavigate();
  const operates = useCan("operator");
  const toggle = useMutation({
    mutationFn: ({ name, paused }: Workflow) =>
      ask(api.POST(`/api/v1/workflows/{name}/${paused ? "resume" : "pause"}`, { params: { path: { name } } })),
  });
  const start = ({ name }: Workflow, deploys = false): Action | false =>
    operates && {
      label: deploys ? "Deploy" : "Run",
      icon: deploys ? IconRocket : IconPlayerPlay,
      onClick: () =>
        open(
          <RunDialog
            workflow={name}
            deploys={deploys}
            onClose={close}
            onStarted={({ id }) => navigate(`/runs/${id}`)}
          />,
        ),
    };
  const stop = ({ name }: Workflow): Action | false =>
    operates && {
      label: "Stop",
      icon: IconPlayerStop,
      onClick: () => open(<StopDialog workflow={name} onClose={close} />),
    };
  const runs = ({ name, can_run = true }: Workflow & { can_run?: boolean }): Action | false =>
    can_run && { label: "Runs", icon: IconActivity, onClick: () => navigate(runsOf(name)) };
  const backfill = ({ name, triggers }: Workflow): Action | false =>
    operates &&
    triggers.some(({ source }) => source === "cron") && {
      label: "Backfill",
      icon: IconCalendarRepeat,
      onClick: () => open(<BackfillDialog workflow={name} onClose={close} />),
    };
  const pause = (workflow: Workflow): Action | false =>
    operates && {
      label: workflow.paused ? "Resume" : "Pause",
      icon: workflow.paused ? IconBolt : IconPlayerPause,
      onClick: () => toggle.mutate(workflow),
    };
  return { start, stop, runs, backfill, pause };
}
