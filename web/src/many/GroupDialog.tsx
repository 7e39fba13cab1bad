import { Autocomplete, Stack, TagsInput } from "@mantine/core";
import { useQueries } from "@tanstack/react-query";
import { mappingsOf } from "../lab/document";
import { DefinitionDialog } from "../library/DefinitionDialog";
import { listQuery } from "../library/definitions";
import { AUTOMATION_KEYS, Automation } from "../library/forms/Automation";
import { type Edited, ModelForm, OF_THE_DIALOG, Records, textOf } from "../library/forms/ModelForm";
import { asText, isMapping, type Settings, unlessEmpty, withSetting } from "../library/forms/schema";

type Props = { name?: string; onClose: () => void; onSaved?: (name: string) => void };

export function GroupDialog(props: Props) {
  return (
    <DefinitionDialog kind="group" blank={{ members: [{}] }} {...props}>
      {(value, onChange) => (
        <>
          <Members {...{ value, onChange }} />
          <ModelForm
            model="Group"
            first={["limit", "on_failure", "pool"]}
            except={[...OF_THE_DIALOG, ...AUTOMATION_KEYS, "members"]}
            controls={{ pool: textOf("pool") }}
            {...{ value, onChange }}
          />
          <Automation usual={["cron", "change", "after"]} {...{ value, onChange }} />
        </>
      )}
    </DefinitionDialog>
  );
}

const listed = (value: unknown) => [value ?? []].flat();
const shortest = (member: Settings) => (Object.keys(member).join() === "name" ? member.name : member);

function Members({ value, onChange }: Edited) {
  const stored = useQueries({ queries: ["workflow", "instances"].map(listQuery) }).flatMap(({ data }) => data ?? []);
  const offered = [...new Set(stored.map(({ name }) => name))];
  const members = listed(value.members).map((each) => (isMapping(each) ? each : { name: each }));
  const names = [...new Set(members.map(({ name }) => asText(name)))];
  return (
    <Records
      field="members"
      noun="member"
      value={{ members }}
      onChange={(next) => onChange({ ...value, members: mappingsOf(next.members).map(shortest) })}
    >
      {({ value: member, onChange: change }) => (
        <Stack gap="sm">
          <Autocomplete
            label="Workflow, group or instance table"
            required
            data={offered}
            limit={50}
            value={asText(member.name)}
            onChange={(name) => change({ ...member, name })}
          />
          <TagsInput
            label="After"
            description="The members that must complete first."
            data={names.filter((name) => name && name !== member.name)}
            value={listed(member.after).map(asText)}
            onChange={(after) => change(withSetting(member, "after", unlessEmpty(after)))}
          />
          <details open={"params" in member || "retries" in member || undefined}>
            <summary style={{ cursor: "pointer", fontSize: "var(--mantine-font-size-sm)" }}>Options</summary>
            <ModelForm model="Member" first={[]} except={["name", "after"]} value={member} onChange={change} />
          </details>
        </Stack>
      )}
    </Records>
  );
}
