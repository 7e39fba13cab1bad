import { DefinitionDialog } from "../library/DefinitionDialog";
import type { Schema } from "../library/forms/schema";
import { type Edited, ModelForm, Records } from "./forms";
import { Preview } from "./Preview";

type Props = { name?: string; onClose: () => void };

const OF_THE_DIALOG = ["kind", "name", "description"];
const text = (format?: string): Schema => ({ type: "string", format });
const DATABASE = { ...text("resource"), "x-interfaces": ["duckdb", "postgres"] };
const OF_A_LOAD = {
  sql: text("sql-query"),
  resource: text("resource"),
  schedule: text("schedule"),
  from: { type: "array", items: text("entity") },
};
const OF_A_TRIGGER = { change: text("resource"), after: text("workflow") };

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
          {(check) => <ModelForm model="Check" first={[]} controls={{ sql: text("sql-load") }} {...check} />}
        </Records>
      </div>
    </>
  );
}

export function ScheduleDialog(props: Props) {
  return (
    <DefinitionDialog kind="schedule" {...props}>
      {(value, onChange, name) => (
        <>
          <ModelForm
            model="Schedule"
            first={["cron", "timezone", "generation", "pool"]}
            except={[...OF_THE_DIALOG, "triggers", "suspend"]}
            controls={{ pool: text("pool"), params: { type: "object", additionalProperties: { type: "object" } } }}
            {...{ value, onChange }}
          />
          <Records field="triggers" noun="trigger" {...{ value, onChange }}>
            {(trigger) => (
              <ModelForm model="Trigger" first={["after", "change", "webhook"]} controls={OF_A_TRIGGER} {...trigger} />
            )}
          </Records>
          <Records field="suspend" noun="suspension" {...{ value, onChange }}>
            {(window) => <ModelForm model="Window" first={[]} {...window} />}
          </Records>
          <Preview document={{ kind: "schedule", name, ...value }} />
        </>
      )}
    </DefinitionDialog>
  );
}
