import { Button, Text } from "@mantine/core";
import { IconCheck, IconLink, IconLogin2, IconMail, IconTrash, IconUserCog, IconUserOff } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { type Role, useSession } from "../api/session";
import { NewButton, RowActions, useDialog } from "../ui/actions";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";
import { AccountNameField, RoleField } from "./fields";
import { ShownOnce } from "./ShownOnce";

type User = Schemas["User"];

const STATES = {
  Active: { color: "teal", icon: IconCheck },
  Invited: { color: "yellow", icon: IconMail },
  "Single sign-on": { color: "blue", icon: IconLogin2 },
};
const stateOf = (user: User) => (user.provider ? "Single sign-on" : user.has_password ? "Active" : "Invited");

const COLUMNS: Column<User>[] = [
  nameColumn(),
  textColumn("Role", (user) => user.role, 180),
  {
    title: "State",
    width: 180,
    cell: (user) => <StateBadge {...STATES[stateOf(user)]}>{stateOf(user)}</StateBadge>,
  },
  timeColumn("Added", (user) => user.created_at),
];

export function UsersPage() {
  const me = useSession().data?.name;
  const { dialog, open, close } = useDialog();
  const users = useQuery({ queryKey: ["admin", "users"], queryFn: () => ask(api.GET("/api/v1/users")) });
  const showLink = ({ name, link }: User) =>
    open(
      <ShownOnce
        title={`Link for ${name}`}
        label="One-time link"
        about={`With this link, ${name} chooses a password. It works once, within a day.`}
        value={link ?? ""}
        onClose={close}
      />,
    );
  const renewLink = (name: string) =>
    open(
      <FormDialog
        title={`Make a new link for ${name}?`}
        verb="Make link"
        action={() => ask(api.POST("/api/v1/users/{name}/link", { params: { path: { name } } }))}
        onClose={close}
        onDone={showLink}
      >
        <Text size="sm">Whoever has it can choose this user's password. Earlier links stop working.</Text>
      </FormDialog>,
    );
  const remove = ({ name, provider }: User) =>
    open(
      <FormDialog
        title={`Delete user ${name}?`}
        verb="Delete"
        danger
        action={() => ask(api.DELETE("/api/v1/users/{name}", { params: { path: { name } } }))}
        onClose={close}
      >
        <Text size="sm">They are logged out at once. What they made, and their audit trail, is kept.</Text>
        {provider && <Text size="sm">They can log in again for as long as {provider} lets them.</Text>}
      </FormDialog>,
    );
  const release = (name: string) =>
    open(
      <FormDialog
        title={`Release the name ${name}?`}
        verb="Release"
        danger
        action={() => ask(api.DELETE("/api/v1/users/{name}/identity", { params: { path: { name } } }))}
        onClose={close}
      >
        <Text size="sm">The next account that logs in with this name gets it, with all that is granted to it.</Text>
      </FormDialog>,
    );
  return (
    <Page
      title="Users"
      about="Who can log in, and what each may do."
      actions={
        <>
          <Button variant="default" component={Link} to="/admin/users/sign-on" leftSection={<IconLogin2 size={16} />}>
            Single sign-on
          </Button>
          <NewButton noun="user" onClick={() => open(<NewUserDialog onClose={close} onDone={showLink} />)} />
        </>
      }
    >
      <SearchTable
        noun="users"
        query={users}
        columns={COLUMNS}
        words={(user) => [user.role]}
        hint="Add one, and send them their link."
        actions={(user) => (
          <RowActions
            name={user.name}
            more={[
              // Admins who could demote or delete themselves could leave nobody to undo it.
              user.name !== me &&
                !user.provider && {
                  label: "Change role",
                  icon: IconUserCog,
                  onClick: () => open(<RoleDialog user={user} onClose={close} />),
                },
              user.provider
                ? { label: "Release name", icon: IconUserOff, onClick: () => release(user.name) }
                : { label: "New password link", icon: IconLink, onClick: () => renewLink(user.name) },
              user.name !== me && { label: "Delete", icon: IconTrash, danger: true, onClick: () => remove(user) },
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}

function NewUserDialog(props: { onClose: () => void; onDone: (user: User) => void }) {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Role>("viewer");
  const create = () => ask(api.POST("/api/v1/users", { body: { name, role } }));
  return (
    <FormDialog {...props} title="New user" verb="Add user" action={create}>
      <AccountNameField value={name} onChange={setName} />
      <RoleField value={role} onChange={setRole} />
    </FormDialog>
  );
}

function RoleDialog({ user, onClose }: { user: User; onClose: () => void }) {
  const [role, setRole] = useState(user.role);
  const save = () =>
    ask(api.PUT("/api/v1/users/{name}/role", { params: { path: { name: user.name } }, body: { role } }));
  return (
    <FormDialog title={`Role of ${user.name}`} verb="Save" action={save} onClose={onClose}>
      <RoleField value={role} onChange={setRole} />
    </FormDialog>
  );
}
