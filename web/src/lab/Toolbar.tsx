import { ActionIcon, Button, Drawer, Group, Menu, SegmentedControl, Text, Title } from "@mantine/core";
import { getHotkeyHandler, useHotkeys, useWindowEvent } from "@mantine/hooks";
import {
  IconActivity,
  IconArrowBackUp,
  IconArrowForwardUp,
  IconDots,
  IconHistory,
  IconPlayerPlay,
  IconPlayerStop,
  IconRocket,
  IconTemplate,
  IconWindmill,
} from "@tabler/icons-react";
import { useState } from "react";
import { flushSync } from "react-dom";
import { Link } from "react-router";
import { useCan } from "../api/session";
import { HealthOf } from "../deployments/Health";
import { latestOf, useDeployments } from "../deployments/queries";
import { StopDialog } from "../deployments/StopDialog";
import { AirflowDialog } from "../library/AirflowDialog";
import { asText } from "../library/forms/schema";
import { Versions } from "../library/Versions";
import { runsOf } from "../monitor/address";
import { RunDialog } from "../monitor/RunDialog";
import { Tool } from "./Canvas";
import { useLab } from "./context";
import { omit } from "./document";
import { SaveAsDialog } from "./SaveAsDialog";
import type { Saving } from "./useSaving";

type Props = {
  saving: Saving;
  view: string;
  isUnread: boolean;
  onView: (view: string) => void;
  onStarted: (run: string) => void;
};

/** A list takes in what was typed only on Enter or when it is left, and a save must not miss that. */
function finishTyping() {
  const field = document.activeElement;
  if (!(field instanceof HTMLInputElement)) return;
  flushSync(() => field.blur());
  field.focus();
}

export function Toolbar({ saving, view, isUnread, onView, onStarted }: Props) {
  const { draft, readOnly } = useLab();
  const [dialog, setDialog] = useState<"run" | "stop" | "versions" | "template" | "airflow">();
  const { saved, name, dirty, obstacle } = saving;
  const isWorkflow = saved.kind === "workflow";
  const mayRun = useCan("operator") && isWorkflow;
  const deploys = draft.outlined.outline.is_deployment;
  // An edit may have taken out what keeps running, while the old version still does.
  const deployment = latestOf(useDeployments(isWorkflow && saved.version > 0), name);
  const verb = deploys ? "Deploy" : "Run";
  const mayDesign = useCan("designer");
  const unsaved = dirty || !saved.version;
  const maySave = !readOnly && unsaved && !obstacle;
  const close = () => setDialog(undefined);
  const title = asText(draft.document.name) || "New workflow";
  const owned = saved.owner ? `Template of ${saved.owner} · ` : "";
  const state = readOnly
    ? `Version ${saved.version}, read-only`
    : (obstacle ?? (unsaved ? "Unsaved changes" : `Saved as version ${saved.version}`));
  useHotkeys([
    ["mod+Z", draft.undo],
    ["mod+shift+Z", draft.redo],
    ["mod+Y", draft.redo],
  ]);
  useWindowEvent("keydown", getHotkeyHandler([["mod+S", finishTyping]]), { capture: true });
  useHotkeys([["mod+S", () => maySave && !saving.isPending && saving.save()]], []);

  return (
    <Group className="lab-toolbar" gap="xs" px="md" wrap="nowrap">
      <title>{`${title} · Towpath`}</title>
      <div style={{ flex: 1, minWidth: 0 }}>
        <Title order={1} fz="lg" lh={1.3} lineClamp={1}>
          {title}
        </Title>
        <Text id="lab-state" role="status" size="xs" c="dimmed" truncate>
          {owned}
          {state}
        </Text>
      </div>
      {deployment && <HealthOf deployment={deployment} />}
      <SegmentedControl
        size="xs"
        aria-label="View"
        value={view}
        onChange={onView}
        data={[
          { value: "canvas", label: "Canvas", disabled: isUnread },
          { value: "yaml", label: "YAML" },
        ]}
      />
      {!readOnly && (
        <ActionIcon.Group>
          <Tool label="Undo" icon={IconArrowBackUp} disabled={!draft.canUndo || isUnread} onClick={draft.undo} />
          <Tool label="Redo" icon={IconArrowForwardUp} disabled={!draft.canRedo || isUnread} onClick={draft.redo} />
        </ActionIcon.Group>
      )}
      <Menu position="bottom-end">
        <Menu.Target>
          <ActionIcon variant="default" size={30} aria-label="More">
            <IconDots size={17} />
          </ActionIcon>
        </Menu.Target>
        <Menu.Dropdown>
          <Menu.Item
            leftSection={<IconHistory size={16} />}
            disabled={!saved.version}
            onClick={() => setDialog("versions")}
          >
            Versions
          </Menu.Item>
          {isWorkflow && saved.version > 0 && (
            <Menu.Item leftSection={<IconActivity size={16} />} component={Link} to={runsOf(name)}>
              Runs
            </Menu.Item>
          )}
          {isWorkflow && saved.version > 0 && (
            <Menu.Item leftSection={<IconWindmill size={16} />} onClick={() => setDialog("airflow")}>
              Airflow
            </Menu.Item>
          )}
          {mayDesign && (
            <Menu.Item leftSection={<IconTemplate size={16} />} onClick={() => setDialog("template")}>
              Save as template
            </Menu.Item>
          )}
        </Menu.Dropdown>
      </Menu>
      {!readOnly && (
        <Button
          size="xs"
          variant={isWorkflow ? "default" : "filled"}
          aria-describedby="lab-state"
          disabled={!maySave}
          loading={saving.isPending}
          onClick={() => saving.save()}
        >
          Save
        </Button>
      )}
      {mayRun && deployment && (
        <Button
          size="xs"
          variant="default"
          leftSection={<IconPlayerStop size={14} />}
          onClick={() => setDialog("stop")}
        >
          Stop
        </Button>
      )}
      {mayRun && (
        <Button
          size="xs"
          leftSection={deploys ? <IconRocket size={14} /> : <IconPlayerPlay size={14} />}
          disabled={unsaved && (!maySave || saving.isPending)}
          onClick={() => (unsaved ? saving.save(() => setDialog("run")) : setDialog("run"))}
        >
          {unsaved ? `Save and ${verb.toLowerCase()}` : verb}
        </Button>
      )}
      {!isWorkflow && mayDesign && (
        <Button size="xs" variant="default" component={Link} to={`/lab?template=${encodeURIComponent(name)}`}>
          Create a workflow
        </Button>
      )}
      {dialog === "run" && (
        <RunDialog
          workflow={name}
          deploys={deploys}
          onClose={close}
          onStarted={({ id }) => {
            close();
            onStarted(id);
          }}
        />
      )}
      {dialog === "stop" && <StopDialog workflow={name} onClose={close} />}
      {dialog === "airflow" && <AirflowDialog workflow={name} onClose={close} />}
      {dialog === "template" && (
        <SaveAsDialog
          kind="template"
          content={{ workflow: omit(draft.document, ["kind", "name", "generated_from"]) }}
          onClose={close}
        />
      )}
      {dialog === "versions" && (
        <Drawer opened position="right" size="xl" title={`Versions of ${name}`} onClose={close}>
          <Versions kind={saved.kind} name={name} onRolledBack={saving.reload} />
        </Drawer>
      )}
    </Group>
  );
}
