import { DefinitionDialog } from "../library/DefinitionDialog";
import { SchemaForm } from "../library/forms/SchemaForm";
import type { Schema } from "../library/forms/schema";

const text = (description?: string, format?: string): Schema => ({ type: "string", description, format });

const BY_DEFAULT = ["failed", "late", "silent", "unhealthy", "duplicate", "gap", "set_aside"];

/** The server's schema of an alert has no formats, from which the form would know what to offer. */
const ALERT: Schema = {
  properties: {
    on: {
      type: "array",
      items: { enum: [...BY_DEFAULT, "approval"] },
      default: BY_DEFAULT,
      description:
        "A run failed or missed its `deadline`, none started within `expect_every`, a deployment or a queue is in" +
        " trouble, `collect` met a duplicate, a gap or a bad file, or a run awaits approval.",
    },
    workflows: { type: "array", items: { format: "workflow" }, description: "Default: all." },
    message: text(`Your own text, with look-ups such as \`\${alert.text}\`, \`\${run.id}\` or \`\${batch.name}\`.`),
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
