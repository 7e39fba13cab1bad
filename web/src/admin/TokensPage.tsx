import { NativeSelect, Text, TextInput } from "@mantine/core";
import { IconBan, IconCheck, IconClockOff } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import type { Role } from "../api/session";
import { NewButton, RowActions, useDialog } from "../ui/actions";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";
import { AccountNameField, RoleField } from "./fields";
import { ShownOnce } from "./ShownOnce";

type Token = Schemas["Token"];

const STATES = {
  Valid: { color: "teal", icon: IconCheck },
  Expired: { color: "gray", icon: IconClockOff },
  Revoked: { color: "red", icon: IconBan },
};
const LIFETIMES = [
  ...[7, 30, 90, 365].map((days) => ({ value: `${days}d`, label: `In ${days} days` })),
  { value: "", label: "Never" },
];

function stateOf({ revoked_at, expires_at }: Token): keyof typeof STATES {
  if (revoked_at) return "Revoked";
  return expires_at && Date.parse(expires_at) < Date.now() ? "Expired" : "Valid";
}

const rightsOf = ({ role, hook }: Token) => (hook ? `webhook ${hook} only` : role);

const COLUMNS: Column<Token>[] = [
  nameColumn(),
  textColumn("Role", rightsOf),
  {
    title: "State",
    width: 130,
    sortBy: stateOf,
    cell: (token) => <StateBadge {...STATES[stateOf(token)]}>{stateOf(token)}</StateBadge>,
  },
  textColumn("Made by", (token) => token.created_by),
  timeColumn("Made", (token) => token.created_at),
  timeColumn("Ends", (token) => token.revoked_at ?? token.expires_at, "Never"),
];

export function TokensPage() {
  const { dialog, open, close } = useDialog();
  const tokens = useQuery({ queryKey: ["admin", "tokens"], queryFn: () => ask(api.GET("/api/v1/tokens")) });
  const show = ({ name, token }: Token) =>
    open(
      <ShownOnce
        title={`Token ${name}`}
        label="Token value"
        about="Send it as a bearer token, or set TOWPATH_TOKEN to it."
        value={token ?? ""}
        onClose={close}
      />,
    );
  const revoke = (name: string) =>
    open(
      <FormDialog
        title={`Revoke token ${name}?`}
        verb="Revoke"
        danger
        action={() => ask(api.DELETE("/api/v1/tokens/{name}", { params: { path: { name } } }))}
        onClose={close}
      >
        <Text size="sm">Every token of this name stops working at once. This cannot be undone.</Text>
      </FormDialog>,
    );
  return (
    <Page
      title="Tokens"
      about="How scripts and other systems use the API."
      actions={<NewButton noun="token" onClick={() => open(<NewTokenDialog onClose={close} onDone={show} />)} />}
    >
      <SearchTable
        noun="tokens"
        query={tokens}
        columns={COLUMNS}
        rowKey={(token) => `${token.name} ${token.created_at}`}
        words={(token) => [rightsOf(token), stateOf(token), token.created_by]}
        hint="Make one for each system that calls Towpath, with the lowest role that it needs."
        actions={(token) => (
          <RowActions
            name={token.name}
            main={stateOf(token) === "Valid" && { label: "Revoke", icon: IconBan, onClick: () => revoke(token.name) }}
          />
        )}
      />
      {dialog}
    </Page>
  );
}

function NewTokenDialog(props: { onClose: () => void; onDone: (token: Token) => void }) {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("viewer");
  const [expires, setExpires] = useState("90d");
  const [hook, setHook] = useState("");
  const body = { name, role, expires: expires || null, hook: (role === "operator" && hook) || null };
  return (
    <FormDialog {...props} title="New token" verb="Make token" action={() => ask(api.POST("/api/v1/tokens", { body }))}>
      <AccountNameField value={name} onChange={setName} />
      <RoleField value={role} onChange={setRole} />
      {role === "operator" && (
        <TextInput
          label="Only for this webhook"
          description="Optional. The token can then do nothing else."
          value={hook}
          onChange={(event) => setHook(event.target.value)}
        />
      )}
      <NativeSelect
        label="Expires"
        data={LIFETIMES}
        value={expires}
        onChange={(event) => setExpires(event.target.value)}
      />
    </FormDialog>
  );
}
