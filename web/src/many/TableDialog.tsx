import { DefinitionDialog } from "../library/DefinitionDialog";
import { AUTOMATION_KEYS, Automation } from "../library/forms/Automation";
import { ModelForm, OF_THE_DIALOG, textOf } from "../library/forms/ModelForm";

type Props = { name?: string; onClose: () => void; onSaved?: (name: string) => void };

export function TableDialog(props: Props) {
  return (
    <DefinitionDialog kind="instances" noun="instance table" {...props}>
      {(value, onChange) => (
        <>
          <ModelForm
            model="Instances"
            first={["workflow"]}
            except={[...OF_THE_DIALOG, ...AUTOMATION_KEYS, "rows"]}
            controls={{ pool: textOf("pool"), workflow: textOf("workflow") }}
            {...{ value, onChange }}
          />
          <Automation usual={["cron", "change", "after"]} {...{ value, onChange }} />
        </>
      )}
    </DefinitionDialog>
  );
}
