import { Radio, Stack, TextInput } from "@mantine/core";
import { ROLES, type Role } from "../api/session";

const ROLE_RIGHTS: Record<Role, string> = {
  viewer: "Sees definitions, runs and logs, but no rows.",
  operator: "Also runs, cancels, retries and pauses.",
  designer: "Also edits workflows, and sees rows and results.",
  admin: "Also manages users, secrets, resources and Python code.",
};

export function RoleField({ value, onChange }: { value: Role; onChange: (role: Role) => void }) {
  return (
    <Radio.Group label="Role" value={value} onChange={(role) => onChange(role as Role)}>
      <Stack gap="xs" mt={6}>
        {ROLES.map((role) => (
          <Radio key={role} value={role} label={role} description={ROLE_RIGHTS[role]} />
        ))}
      </Stack>
    </Radio.Group>
  );
}

export function AccountNameField({ value, onChange }: { value: string; onChange: (name: string) => void }) {
  return (
    <TextInput
      label="Name"
      description="Letters, digits and _ . @ + -"
      required
      data-autofocus
      autoComplete="off"
      pattern="\w[\w.@+\-]{0,199}"
      value={value}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}
