import { Alert, Button, FileButton, Paper, Text, Textarea } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { IconAlertTriangle, IconUpload } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../../api/client";
import { store } from "../../library/definitions";
import { asText, type Settings } from "../../library/forms/schema";
import { Facts } from "../../monitor/run/Facts";
import { FormDialog } from "../../ui/FormDialog";
import { Verbatim } from "../Verbatim";

async function parse(text: string) {
  const { document } = await ask(api.POST("/api/v1/drafts/parse", { body: { text } })).catch((error) => {
    if (error.status === 422) return { document: {} as Settings };
    throw error;
  });
  if (document.kind === "participant" && document.name && document.key) return document;
  throw new Error("This is not one participant document, with `kind: participant`, a name, a url and a key.");
}

/** Adds a partner, or replaces the document of a known one. */
export function PartnerDialog({ known, onClose }: { known: Settings[]; onClose: () => void }) {
  const [text, setText] = useState("");
  const [settled] = useDebouncedValue(text, 150);
  const parsed = useQuery({
    queryKey: ["sharing", "participant", settled],
    queryFn: () => parse(settled),
    enabled: !!settled.trim(),
  });
  const document = text === settled ? parsed.data : undefined;
  const name = asText(document?.name);
  const earlier = known.find((each) => each.name === name);
  return (
    <FormDialog
      title="Add a partner"
      verb={earlier ? "Replace" : "Trust this key"}
      size="lg"
      disabled={!document}
      action={() =>
        store({ kind: "participant", name }, { document: document ?? {}, text, version: Number(earlier?.version ?? 0) })
      }
      onClose={onClose}
    >
      <Textarea
        label="Participant document"
        description="Paste what the partner has copied from its own Partners page."
        data-autofocus
        autosize
        minRows={5}
        maxRows={10}
        spellCheck={false}
        styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)", fontSize: 12 } }}
        value={text}
        error={parsed.error?.message}
        onChange={(event) => setText(event.target.value)}
      />
      <FileButton onChange={(file) => file?.text().then(setText)}>
        {(props) => (
          <Button {...props} variant="default" w="fit-content" leftSection={<IconUpload size={16} />}>
            Upload a file
          </Button>
        )}
      </FileButton>
      {document && (
        <Paper withBorder p="sm" role="group" aria-label="The partner">
          <Facts
            of={{
              Name: name,
              Address: document.url,
              Certificate: document.certificate && "Its own, trusted for it alone",
            }}
          />
          <Text size="sm" my="xs">
            Whoever has this key is this partner. Compare it with what they tell you by another channel.
          </Text>
          <Verbatim>{asText(document.key)}</Verbatim>
        </Paper>
      )}
      {earlier && (
        <Alert color="orange" icon={<IconAlertTriangle />}>
          {earlier.key === document?.key
            ? `${name} is a partner already, with this key.`
            : `${name} is a partner already, with another key. If you replace it, its contracts must be signed again.`}
        </Alert>
      )}
    </FormDialog>
  );
}
