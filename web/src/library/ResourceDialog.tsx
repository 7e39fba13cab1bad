import { Select } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { api, ask } from "../api/client";
import { Loaded } from "../ui/states";
import { AllowField } from "./AllowField";
import { ConnectionTest } from "./ConnectionTest";
import { DefinitionDialog } from "./DefinitionDialog";
import { interfacesQuery } from "./definitions";
import { SchemaForm } from "./forms/SchemaForm";
import { asText, branchesOf, isMapping, type Schema, type Settings, withSetting } from "./forms/schema";
import { InterfaceNotes } from "./InterfaceNotes";

type Props = { name?: string; onClose: () => void; onSaved?: (name: string) => void };

/** After a save it calls `onSaved`, then `onClose`. Only admins may save. */
export function ResourceDialog(props: Props) {
  return (
    <DefinitionDialog kind="resource" blank={{ interface: "file" }} {...props}>
      {(value, onChange, name) => <ResourceFields name={name} value={value} onChange={onChange} />}
    </DefinitionDialog>
  );
}

/** Those of the interface's own example, those of which one is needed, and the ways to log in. */
function usualSettings(schema: Settings): string[] {
  const example = schema["x-example"];
  const secrets = Object.entries((schema as Schema).properties ?? {}).filter(([, each]) =>
    branchesOf(each).some(({ format }) => format === "secret"),
  );
  const alternatives = [schema["x-one-of"] ?? []].flat(2).map(String);
  return [...Object.keys(isMapping(example) ? example : {}), ...alternatives, "user", ...secrets.map(([name]) => name)];
}

function ResourceFields({
  name,
  value,
  onChange,
}: {
  name: string;
  value: Settings;
  onChange: (value: Settings) => void;
}) {
  const { interface: chosen, allow, ...settings } = value;
  return (
    <Loaded query={useQuery(interfacesQuery)}>
      {(interfaces) => (
        <>
          <Select
            label="Interface"
            allowDeselect={false}
            data={Object.keys(interfaces)}
            value={asText(chosen)}
            onChange={(next) => onChange({ interface: next, allow })}
          />
          <InterfaceNotes schema={interfaces[asText(chosen)]} folded />
          <SchemaForm
            key={asText(chosen)}
            prominent={usualSettings(interfaces[asText(chosen)] ?? {})}
            schema={interfaces[asText(chosen)] ?? {}}
            value={settings}
            lookUps={false}
            onChange={(next) => onChange({ interface: chosen, ...next, allow })}
          />
          <AllowField allow={allow} onChange={(names) => onChange(withSetting(value, "allow", names))} />
          <ConnectionTest
            // An answer says nothing about other settings.
            key={JSON.stringify(value)}
            test={() =>
              ask(api.POST("/api/v1/resources/test", { body: { document: { ...value, name: name || "draft" } } }))
            }
          />
        </>
      )}
    </Loaded>
  );
}
