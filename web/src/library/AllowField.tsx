import { Stack, Switch, TagsInput } from "@mantine/core";

type Props = { allow: unknown; onChange: (names: string[] | undefined) => void };

/** No list means everyone, and an empty one only admins. So only the switch opens a resource to all. */
export function AllowField({ allow, onChange }: Props) {
  const names = [allow ?? []].flat().map(String);
  return (
    <Stack gap="xs">
      <Switch
        label="Everyone may use it"
        checked={allow == null}
        onChange={(event) => onChange(event.target.checked ? undefined : [])}
      />
      {allow != null && (
        <TagsInput
          label="Who may use it"
          description="Names of users and tokens. Admins always may. A file in the data root stays readable by its path."
          placeholder={names.length ? undefined : "Admins only"}
          value={names}
          onChange={onChange}
        />
      )}
    </Stack>
  );
}
