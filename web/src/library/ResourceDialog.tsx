import { Select, TagsInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Loaded } from "../ui/states";
import { DefinitionDialog } from "./DefinitionDialog";
import { interfacesQuery } from "./definitions";
import { SchemaForm } from "./forms/SchemaForm";
import { asText, type Settings, unlessEmpty, withSetting } from "./forms/schema";

type Props = { name?: string; onClose: () => void; onSaved?: (name: string) => void };

/** After a save it calls `onSaved`, then `onClose`. Only admins may save. */
export function ResourceDialog(props: Props) {
  return (
    <DefinitionDialog kind="resource" blank={{ interface: "file" }} {...props}>
      {(value, onChange) => <ResourceFields value={value} onChange={onChange} />}
    </DefinitionDialog>
  );
}

function ResourceFields({ value, onChange }: { value: Settings; onChange: (value: Settings) => void }) {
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
          <SchemaForm
            schema={interfaces[asText(chosen)] ?? {}}
            value={settings}
            lookUps={false}
            onChange={(next) => onChange({ interface: chosen, ...next, allow })}
          />
          <TagsInput
            label="Who may use it"
            description="Names of users and tokens. Admins always may."
            placeholder={allow ? undefined : "Everyone"}
            value={[allow ?? []].flat().map(String)}
            onChange={(names) => onChange(withSetting(value, "allow", unlessEmpty(names)))}
          />
        </>
      )}
    </Loaded>
  );
}
