import { Button, Group, Paper, Stack, Text, Textarea, TextInput } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { IconCheck, IconCopy, IconDownload, IconPencil } from "@tabler/icons-react";
import { useState } from "react";
import { api, ask } from "../../api/client";
import { useCan } from "../../api/session";
import { asText, type Settings } from "../../library/forms/schema";
import { saveContent } from "../../monitor/run/useDownload";
import { useDialog } from "../../ui/actions";
import { FormDialog } from "../../ui/FormDialog";
import { Empty } from "../../ui/states";
import { Verbatim } from "../Verbatim";

/** Its values are all text, and a JSON string is YAML too. */
const asYaml = (identity: Settings) =>
  Object.entries(identity)
    .map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`)
    .join("");

export function IdentityCard({ identity }: { identity: Settings | null }) {
  const administers = useCan("admin");
  const { dialog, open, close } = useDialog();
  const { copy, copied, error } = useClipboard();
  const edit = () => open(<IdentityDialog identity={identity ?? { url: location.origin }} onClose={close} />);
  return (
    <>
      {identity ? (
        <Paper withBorder p="md">
          <Group justify="space-between" align="flex-start">
            <Stack gap={2} miw={0}>
              <Text fw={650} size="lg">
                {asText(identity.name)}
              </Text>
              <Text size="sm">{asText(identity.url)}</Text>
              <Verbatim>{asText(identity.key)}</Verbatim>
            </Stack>
            <Group gap="xs">
              <Button
                variant="default"
                leftSection={copied ? <IconCheck size={16} /> : <IconCopy size={16} />}
                onClick={() => copy(asYaml(identity))}
              >
                {copied ? "Copied" : "Copy document"}
              </Button>
              <Button
                variant="default"
                leftSection={<IconDownload size={16} />}
                onClick={() => saveContent(asYaml(identity), `${identity.name}.yaml`)}
              >
                Download
              </Button>
              {administers && (
                <Button variant="default" leftSection={<IconPencil size={16} />} onClick={edit}>
                  Edit
                </Button>
              )}
            </Group>
          </Group>
          <Text size="sm" c="dimmed" mt="xs">
            {error
              ? "The browser refused to copy it. Download it instead."
              : "Give this participant document to each partner, over a channel that you trust. It holds no secret."}
          </Text>
        </Paper>
      ) : (
        <Empty
          title="This node has no identity yet"
          action={administers && <Button onClick={edit}>Set identity</Button>}
        >
          An admin gives it a name, and the address at which partners reach it. It then makes its own key.
        </Empty>
      )}
      {dialog}
    </>
  );
}

function IdentityDialog({ identity, onClose }: { identity: Settings; onClose: () => void }) {
  const [name, setName] = useState(asText(identity.name));
  const [url, setUrl] = useState(asText(identity.url));
  const [certificate, setCertificate] = useState(asText(identity.certificate));
  const body = { name, url, certificate: certificate || null };
  return (
    <FormDialog
      title="This node's identity"
      verb="Save"
      action={() => ask(api.PUT("/api/v1/identity", { body }))}
      onClose={onClose}
    >
      <TextInput
        label="Name"
        description="What contracts call this node. Letters, digits, _ and -."
        required
        data-autofocus
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <TextInput
        label="Address"
        description="Where partners reach it. It must be https, except on this machine."
        required
        value={url}
        onChange={(event) => setUrl(event.target.value)}
      />
      <Textarea
        label="Certificate"
        description="In PEM, only if no public authority vouches for it."
        autosize
        maxRows={6}
        value={certificate}
        onChange={(event) => setCertificate(event.target.value)}
      />
      {!!identity.key && <Text size="sm">The key stays. After a change, partners need the new document.</Text>}
    </FormDialog>
  );
}
