import { Text } from "@mantine/core";
import { ROLES } from "../api/session";
import { DefinitionDialog } from "../library/DefinitionDialog";
import { SchemaForm } from "../library/forms/SchemaForm";
import type { Schema } from "../library/forms/schema";

const type = "string";
const list: Schema = { type: "array", items: { type } };

const SIGN_ON: Schema = {
  required: ["issuer", "client_id", "roles"],
  properties: {
    issuer: { type, description: "The provider's address, exactly as it spells it." },
    client_id: { type },
    roles: {
      type: "object",
      description: "The groups that get each role. The highest counts; nobody else gets in.",
      properties: Object.fromEntries(ROLES.map((role) => [role, list])),
    },
    client_secret: { type, format: "secret", description: "One of the secrets. Left out: a public client." },
    label: { type, description: "What the login page calls it. Default: its name." },
    scopes: { ...list, default: ["email", "profile"], description: "What to ask for besides `openid`." },
    name_claim: {
      type,
      default: "email",
      description: "Names a new user. People must not be able to choose its value. An `email` must be verified.",
    },
    groups_claim: { type, default: "groups", description: "A claim, or a path such as `realm_access.roles`." },
    session: { type, default: "1h", description: "How long until the provider is asked again. At most 12h." },
  },
};

export function SignOnDialog(props: { name?: string; onClose: () => void }) {
  return (
    <DefinitionDialog kind="sign_on" noun="provider" {...props}>
      {(settings, onChange) => (
        <>
          <SchemaForm
            schema={SIGN_ON}
            value={settings}
            onChange={onChange}
            lookUps={false}
            prominent={["client_secret", "label"]}
          />
          {props.name && (
            <Text size="sm" c="dimmed">
              Changing more than the description, the label or the secret logs this provider's users out.
            </Text>
          )}
        </>
      )}
    </DefinitionDialog>
  );
}
