import { Code, PasswordInput, Text, TextInput } from "@mantine/core";
import { IconPencil, IconTrash } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { secretLookUp } from "../library/forms/schema";
import { NewButton, RowActions, useDialog } from "../ui/actions";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";

type Secret = Schemas["SecretInfo"];

const COLUMNS: Column<Secret>[] = [
  nameColumn(),
  { title: "Use it as", cell: ({ name }) => <Code>{secretLookUp(name)}</Code> },
  textColumn("Set by", ({ author }) => author ?? "The server's environment"),
  timeColumn("Changed", (secret) => secret.updated_at),
];

export function SecretsPage() {
  const { dialog, open, close } = useDialog();
  const secrets = useQuery({ queryKey: ["admin", "secrets"], queryFn: () => ask(api.GET("/api/v1/secrets")) });
  const taken = secrets.data?.map(({ name }) => name) ?? [];
  const set = (name?: string) => open(<SecretDialog replaced={name} taken={taken} onClose={close} />);
  const remove = (name: string) =>
    open(
      <FormDialog
        title={`Delete secret ${name}?`}
        verb="Delete"
        danger
        action={() => ask(api.DELETE("/api/v1/secrets/{name}", { params: { path: { name } } }))}
        onClose={close}
      >
        <Text size="sm">Its value cannot be recovered, and whatever looks it up fails from then on.</Text>
      </FormDialog>,
    );
  return (
    <Page
      title="Secrets"
      about="Keys and passwords for steps and alerts. A value can be set and used, but never read back."
      actions={<NewButton noun="secret" onClick={() => set()} />}
    >
      <SearchTable
        noun="secrets"
        query={secrets}
        columns={COLUMNS}
        rowKey={({ name, author }) => `${name} ${author}`}
        words={({ author }) => [author]}
        hint="Store a key here, and workflows refer to it by its name."
        actions={({ name, author }) =>
          author && (
            <RowActions
              name={name}
              more={[
                { label: "Replace value", icon: IconPencil, onClick: () => set(name) },
                { label: "Delete", icon: IconTrash, danger: true, onClick: () => remove(name) },
              ]}
            />
          )
        }
      />
      {dialog}
    </Page>
  );
}

function SecretDialog({ replaced, taken, onClose }: { replaced?: string; taken: string[]; onClose: () => void }) {
  const [name, setName] = useState(replaced ?? "");
  const [value, setValue] = useState("");
  const clashes = !replaced && taken.includes(name);
  return (
    <FormDialog
      title={replaced ? `Replace secret ${replaced}` : "New secret"}
      verb="Save"
      disabled={clashes}
      action={() => ask(api.PUT("/api/v1/secrets/{name}", { params: { path: { name } }, body: { value } }))}
      onClose={onClose}
    >
      {replaced ? (
        <Text size="sm">
          The old value cannot be recovered. Pseudonyms made with a new key differ from earlier ones.
        </Text>
      ) : (
        <TextInput
          label="Name"
          description="Letters, digits, _ and -."
          required
          data-autofocus
          autoComplete="off"
          pattern="[\w\-]{1,200}"
          error={clashes && "There is a secret of this name already."}
          value={name}
          onChange={(event) => setName(event.target.value)}
        />
      )}
      <PasswordInput
        label="Value"
        required
        autoComplete="new-password"
        value={value}
        onChange={(event) => setValue(event.target.value)}
      />
    </FormDialog>
  );
}
