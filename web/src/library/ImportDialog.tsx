import { Alert, Code, FileInput, Text, TextInput } from "@mantine/core";
import { IconAlertTriangle, IconUpload } from "@tabler/icons-react";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { Facts } from "../monitor/run/Facts";
import { FormDialog } from "../ui/FormDialog";

/** Asks twice: first what the file holds, and then, with that answer's digest, to store it. */
export function ImportDialog({ onClose }: { onClose: () => void }) {
  const [file, setFile] = useState<File | null>(null);
  const [name, setName] = useState("");
  const [found, setFound] = useState<Schemas["Import"]>();

  async function send() {
    const body = { file: await parsed(file), name: name || null, confirm: found?.digest };
    return ask(api.POST("/api/v1/service-catalogue/imports", { body }));
  }

  return (
    <FormDialog
      title={found ? `Import ${found.name}?` : "Import a service"}
      verb={found ? "Import it" : "Show its contents"}
      size="xl"
      disabled={!file}
      action={send}
      onClose={onClose}
      onDone={found ? onClose : setFound}
    >
      {found ? (
        <Contents found={found} />
      ) : (
        <>
          <FileInput
            label="Exported file"
            description="Nothing is stored or run until you have seen its contents."
            accept=".json"
            leftSection={<IconUpload size={16} />}
            leftSectionPointerEvents="none"
            value={file}
            onChange={setFile}
          />
          <TextInput
            label="Name"
            description="Default: the name that it has in the file."
            value={name}
            onChange={(event) => setName(event.target.value)}
          />
        </>
      )}
    </FormDialog>
  );
}

async function parsed(file: File | null): Promise<Schemas["ServiceFile"]> {
  try {
    return JSON.parse((await file?.text()) ?? "");
  } catch {
    throw new Error("This is not an exported service: it is not JSON.");
  }
}

function Contents({ found }: { found: Schemas["Import"] }) {
  return (
    <>
      <Alert color="orange" icon={<IconAlertTriangle />} py="xs">
        The file is not signed, and its code runs under the server's account. Read it as you would any program.
      </Alert>
      <Facts
        of={{
          "Says it is from": found.exported_by,
          Replaces: found.replaces && `version ${found.replaces} of this node's ${found.name}`,
          "Secrets it uses": found.secrets.join(", ") || "none",
          Requirements: found.requirements.join(", "),
          Limitations: found.limitations.join(" "),
        }}
      />
      {[["Definition", found.text], ...Object.entries(found.code)].map(([title, text]) => (
        <div key={title}>
          <Text size="sm" fw={600}>
            {title}
          </Text>
          <Code block style={{ whiteSpace: "pre-wrap", overflowWrap: "anywhere" }}>
            {text}
          </Code>
        </div>
      ))}
    </>
  );
}
