import { PasswordInput, Select, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { keepTicket } from "../api/tickets";
import { listQuery, type Named } from "../library/definitions";
import { FormDialog } from "../ui/FormDialog";

const SHORTEST = 12;

/** Changes the password of `existing`, or else encrypts a definition of the user's choice. */
export function PasswordDialog({ existing, onClose }: { existing?: Named; onClose: () => void }) {
  const [{ kind, name }, choose] = useState(existing ?? { kind: "workflow", name: "" });
  const [password, setPassword] = useState("");
  const [repeated, setRepeated] = useState("");
  async function encrypt() {
    const request = { params: { path: { kind, name } }, body: { password } };
    keepTicket(`${kind}/${name}`, (await ask(api.PUT("/api/v1/definitions/{kind}/{name}/password", request))).ticket);
  }
  return (
    <FormDialog
      title={existing ? `Change the password of ${name}` : "Encrypt a definition"}
      verb={existing ? "Change password" : "Encrypt"}
      action={encrypt}
      disabled={!name || password.length < SHORTEST || repeated !== password}
      onClose={onClose}
    >
      {!existing && <Choice chosen={{ kind, name }} onChoose={choose} />}
      <PasswordInput
        label="New password"
        description={`At least ${SHORTEST} characters.`}
        autoComplete="off"
        value={password}
        onChange={(event) => setPassword(event.currentTarget.value)}
      />
      <PasswordInput
        label="The same again"
        autoComplete="off"
        value={repeated}
        error={!password.startsWith(repeated) && "The two differ."}
        onChange={(event) => setRepeated(event.currentTarget.value)}
      />
      <Text size="sm">
        Nobody can reset it, not even an admin. Without it the definition goes on running, but cannot be read or
        changed.
      </Text>
    </FormDialog>
  );
}

function Choice({ chosen: { kind, name }, onChoose }: { chosen: Named; onChoose: (chosen: Named) => void }) {
  const kinds = useQuery({ queryKey: ["library", "kinds"], queryFn: () => ask(api.GET("/api/v1/kinds")) });
  const names = useQuery(listQuery(kind)).data?.filter((each) => each.version && !each.encrypted);
  return (
    <>
      <Select
        label="Kind"
        data={kinds.data ?? [kind]}
        value={kind}
        allowDeselect={false}
        onChange={(kind) => kind && onChoose({ kind, name: "" })}
      />
      <Select
        key={kind}
        label="Name"
        searchable
        limit={100}
        nothingFoundMessage={`No such ${kind} is left to encrypt`}
        data={names?.map((each) => each.name)}
        value={name || null}
        onChange={(name) => onChoose({ kind, name: name ?? "" })}
      />
    </>
  );
}
