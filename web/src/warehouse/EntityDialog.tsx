import { DefinitionDialog } from "../library/DefinitionDialog";
import { type Edited, ModelForm, OF_THE_DIALOG, Records, textOf } from "../library/forms/ModelForm";
import { Preview } from "./Preview";

type Props = { name?: string; onClose: () => void };

const DATABASE = { ...textOf("resource"), "x-interfaces": ["duckdb", "postgres"] };
const OF_A_LOAD = {
  sql: textOf("sql-query"),
  resource: textOf("resource"),
  schedule: textOf("schedule"),
  from: { type: "array", items: textOf("entity") },
};

export function EntityDialog(props: Props) {
  return (
    <DefinitionDialog kind="entity" blank={{ loads: [{}] }} {...props}>
      {(value, onChange, name) => (
        <>
          <ModelForm
            model="Entity"
            first={["database"]}
            except={[...OF_THE_DIALOG, "loads"]}
            controls={{ database: DATABASE }}
            {...{ value, onChange }}
          />
          <Records field="loads" noun="load" {...{ value, onChange }}>
            {(load) => <LoadFields {...load} />}
          </Records>
          <Preview document={{ kind: "entity", name, ...value }} />
        </>
      )}
    </DefinitionDialog>
  );
}

function LoadFields(load: Edited) {
  return (
    <>
      <ModelForm
        model="Load"
        first={["sql", "resource", "schedule", "mode"]}
        except={["checks"]}
        controls={OF_A_LOAD}
        {...load}
      />
      <div style={{ marginTop: 12 }}>
        <Records field="checks" noun="check" {...load}>
          {(check) => <ModelForm model="Check" first={[]} controls={{ sql: textOf("sql-load") }} {...check} />}
        </Records>
      </div>
    </>
  );
}
