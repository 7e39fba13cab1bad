import "@xyflow/react/style.css";
import "./lab.css";
import { useQuery } from "@tanstack/react-query";
import { ReactFlowProvider } from "@xyflow/react";
import { useEffect, useEffectEvent, useState } from "react";
import { useCan, useSession } from "../api/session";
import { asText } from "../library/forms/schema";
import { ResourceDialog } from "../library/ResourceDialog";
import { useRun } from "../monitor/useRun";
import { ErrorNote } from "../ui/states";
import { MistakeList, RunBar } from "./bars";
import { Canvas } from "./Canvas";
import { LabContext, type Sample } from "./context";
import { DetailsPanel } from "./DetailsPanel";
import { GeneratedNote } from "./GeneratedNote";
import { resourceOf } from "./graph";
import { LeaveGuard, StaleDialog } from "./guards";
import { LinkDialog } from "./LinkDialog";
import { Palette } from "./Palette";
import { PreviewPane } from "./PreviewPane";
import { servicesQuery } from "./queries";
import { ResourcePanel } from "./ResourcePanel";
import { StepPanel } from "./StepPanel";
import type { Subject } from "./subject";
import { Toolbar } from "./Toolbar";
import { useActions } from "./useActions";
import { useDraft } from "./useDraft";
import { useSaving } from "./useSaving";
import { useYaml } from "./useYaml";
import { YamlView } from "./YamlView";

export function Editor({ opened, onCreated }: { opened: Subject; onCreated: (path: string) => void }) {
  const [view, setView] = useState("canvas");
  const [previewing, setPreviewing] = useState(false);
  const [sample, setSample] = useState<Sample>({ files: {}, params: {} });
  const [runId, setRunId] = useState<string>();
  const services = useQuery(servicesQuery).data ?? [];
  const draft = useDraft(opened);
  const actions = useActions(draft, services);
  const yaml = useYaml(opened.kind, draft, view === "yaml");
  const saving = useSaving(opened, draft, yaml.isUnread);
  const { run, error: runError } = useRun(runId);
  const [isDesigner, isAdmin, me] = [useCan("designer"), useCan("admin"), useSession().data?.name];
  const generatedFrom = opened.version ? asText(opened.document.generated_from) : "";
  const readOnly = !isDesigner || !!generatedFrom || (opened.kind === "template" && !isAdmin && opened.owner !== me);

  const ownPath = `/${opened.kind}s/${encodeURIComponent(saving.name)}`;
  const created = !opened.version && saving.saved.version > 0;
  const announce = useEffectEvent(() => onCreated(ownPath));
  useEffect(() => void (created && announce()), [created]);

  const { selected, linking, resourceDialog } = actions;
  const only = selected.length === 1 ? selected[0] : undefined;
  const index = draft.outlined.outline.steps.findIndex(({ id }) => id === only);
  const step = draft.outlined.outline.steps[index];
  const resource = only && resourceOf(only);
  return (
    <LabContext value={{ draft, actions, readOnly, services, sample, setSample, run }}>
      <div className="lab">
        <Toolbar saving={saving} view={view} isUnread={yaml.isUnread} onView={setView} onStarted={setRunId} />
        <div className="lab-body">
          {view === "canvas" && !readOnly && <Palette />}
          <div className="lab-middle">
            {generatedFrom && <GeneratedNote source={generatedFrom} />}
            <ErrorNote error={draft.error ?? runError} />
            {run && <RunBar run={run} onClose={() => setRunId(undefined)} />}
            {view === "yaml" ? (
              <YamlView yaml={yaml} />
            ) : (
              <ReactFlowProvider>
                <Canvas />
              </ReactFlowProvider>
            )}
            <MistakeList />
            {view === "canvas" && previewing && step && step.ports.length > 0 && (
              <PreviewPane step={step} onClose={() => setPreviewing(false)} />
            )}
          </div>
          {view === "canvas" && (
            <section key={step?.id} className="lab-inspector" aria-label="Settings">
              {step ? (
                <StepPanel step={step} index={index} onPreview={() => setPreviewing(true)} />
              ) : resource ? (
                <ResourcePanel name={resource} />
              ) : (
                <DetailsPanel isNew={!saving.saved.version} />
              )}
            </section>
          )}
        </div>
      </div>
      {linking && <LinkDialog {...linking} onClose={() => actions.setLinking(undefined)} />}
      {resourceDialog && (
        <ResourceDialog
          name={resourceDialog.name}
          onClose={() => actions.setResourceDialog(undefined)}
          onSaved={(name) => resourceDialog.name || actions.append({ resource: name })}
        />
      )}
      <StaleDialog saving={saving} />
      <LeaveGuard dirty={saving.dirty} ownPath={ownPath} />
    </LabContext>
  );
}
