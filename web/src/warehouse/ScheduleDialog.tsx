import { DefinitionDialog } from "../library/DefinitionDialog";
import { AUTOMATION_KEYS, Automation } from "../library/forms/Automation";
import { ModelForm, OF_THE_DIALOG, textOf } from "../library/forms/ModelForm";
import { Preview } from "./Preview";

type Props = { name?: string; onClose: () => void };

export function ScheduleDialog(props: Props) {
  return (
    <DefinitionDialog kind="schedule" {...props}>
      {(value, onChange, name) => (
        <>
          <ModelForm
            model="Schedule"
            first={["cron", "timezone", "generation", "pool"]}
            except={[...OF_THE_DIALOG, ...AUTOMATION_KEYS]}
            controls={{ pool: textOf("pool"), params: { type: "object", additionalProperties: { type: "object" } } }}
            {...{ value, onChange }}
          />
          <Automation usual={["after", "change", "webhook"]} {...{ value, onChange }} />
          <Preview document={{ kind: "schedule", name, ...value }} />
        </>
      )}
    </DefinitionDialog>
  );
}
