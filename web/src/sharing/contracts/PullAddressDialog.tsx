import { Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { ShownOnce } from "../../admin/ShownOnce";
import { api, ask } from "../../api/client";
import { FormDialog } from "../../ui/FormDialog";

export function PullAddressDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const [token, setToken] = useState(`${name}-pull`);
  const [expires, setExpires] = useState("90d");
  const [url, setUrl] = useState<string>();
  const body = { name: token, expires: expires || null };
  if (url)
    return (
      <ShownOnce
        title={`Pull address of ${name}`}
        label="Pull address"
        value={url}
        about={`Whoever has it gets the data. To end it, revoke the token ${token}.`}
        onClose={onClose}
      />
    );
  return (
    <FormDialog
      title={`New pull address for ${name}`}
      verb="Create"
      onClose={onClose}
      onDone={(made) => setUrl(made.url)}
      action={() => ask(api.POST("/api/v1/contracts/{name}/pull-addresses", { params: { path: { name } }, body }))}
    >
      <Text size="sm">
        Each GET of it is one transfer, and answers with the result. It suits curl, pandas and other connectors.
      </Text>
      <TextInput label="Name of its token" required value={token} onChange={(event) => setToken(event.target.value)} />
      <TextInput
        label="Expires after"
        description="Such as 90d. Left empty: never."
        value={expires}
        onChange={(event) => setExpires(event.target.value)}
      />
    </FormDialog>
  );
}
