import { DefinitionDialog } from "../library/DefinitionDialog";
import { SchemaForm } from "../library/forms/SchemaForm";
import type { Schema } from "../library/forms/schema";

const text = (description?: string, format?: string): Schema => ({ type: "string", description, format });

/** The server's schema of an alert has no formats, from which the form would know what to offer. */
const ALERT: Schema = {
  properties: {
    on: {
      type: "array",
      items: { enum: ["failed", "late", "silent"] },
      default: ["failed", "late", "silent"],
      description: "A run failed, missed its `deadline`, or none started within `expect_every`.",
    },
    workflows: { type: "array", items: { format: "workflow" }, description: "Default: all." },
    webhook: text("An address that gets a JSON POST, or a secret that holds one.", "secret"),
    email: {
      type: "object",
      description: "Instead of a webhook, or as well.",
      required: ["to", "from", "host"],
      properties: {
        to: { type: "array" },
        from: text(),
        host: text("The SMTP server."),
        port: { type: "integer", default: 587 },
        security: { enum: ["starttls", "tls", "none"], default: "starttls" },
        user: text(),
        password: text("One of the secrets.", "secret"),
      },
    },
  },
};

export function AlertDialog(props: { name?: string; onClose: () => void }) {
  return (
    <DefinitionDialog kind="alert" {...props}>
      {(settings, onChange) => <SchemaForm schema={ALERT} value={settings} onChange={onChange} lookUps={false} />}
    </DefinitionDialog>
  );
}
