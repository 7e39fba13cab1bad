import { Button, Modal, Text } from "@mantine/core";
import { IconLock, IconLockOff, IconLockOpen, IconPassword, IconTrash } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { hasTickets, useUnlocks } from "../api/tickets";
import { addressOf } from "../library/definitions";
import { RowActions, useDialog } from "../ui/actions";
import { nameColumn, textColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";
import { PasswordDialog } from "./PasswordDialog";
import { Unlock } from "./Unlock";

type Row = Schemas["Encrypted"];

const COLUMNS: Column<Row>[] = [
  nameColumn<Row>(addressOf),
  textColumn("Kind", (row) => (row.has_password ? row.kind : `generated ${row.kind}`), 110),
  {
    title: "For you",
    width: 130,
    sortBy: (row) => row.locked.length,
    cell: ({ locked }) => (
      <StateBadge color={locked.length ? "gray" : "teal"} icon={locked.length ? IconLock : IconLockOpen}>
        {locked.length ? "Locked" : "Unlocked"}
      </StateBadge>
    ),
  },
];

export function EncryptionPage() {
  const designs = useCan("designer");
  const administers = useCan("admin");
  const { dialog, open, close } = useDialog();
  const encrypted = useQuery({ queryKey: ["library", "encrypted"], queryFn: () => ask(api.GET("/api/v1/encrypted")) });
  useUnlocks();
  const unlock = ({ name, locked }: Row) =>
    open(
      <Modal opened title={`Unlock ${name}`} onClose={close}>
        <Unlock locked={locked} onUnlocked={close} />
      </Modal>,
    );
  const decrypt = ({ kind, name }: Row) =>
    open(
      <FormDialog
        title={`Decrypt ${name}`}
        verb="Decrypt"
        danger
        action={() =>
          ask(api.DELETE("/api/v1/definitions/{kind}/{name}/password", { params: { path: { kind, name } } }))
        }
        onClose={close}
      >
        <Text size="sm">Every user can then read it, with its history and the details of its runs.</Text>
      </FormDialog>,
    );
  const remove = ({ kind, name }: Row) =>
    open(
      <FormDialog
        title={`Delete ${kind} ${name}?`}
        verb="Delete"
        danger
        action={() =>
          ask(
            api.DELETE("/api/v1/definitions/{kind}/{name}", {
              params: { path: { kind, name }, query: { force: true } },
            }),
          )
        }
        onClose={close}
      >
        <Text size="sm">
          This takes no password. Whatever refers to it fails from then on. Its history stays encrypted and listed here,
          and its name stays taken.
        </Text>
      </FormDialog>,
    );
  return (
    <Page
      title="Encryption"
      about="Definitions that run as ever, but are read and changed only with their password."
      actions={
        <>
          {hasTickets() && (
            <Button variant="default" onClick={() => location.reload()}>
              Lock all
            </Button>
          )}
          {designs && (
            <Button leftSection={<IconLock size={16} />} onClick={() => open(<PasswordDialog onClose={close} />)}>
              Encrypt a definition
            </Button>
          )}
        </>
      }
    >
      <SearchTable
        noun="encrypted definitions"
        query={encrypted}
        columns={COLUMNS}
        rowKey={(row) => `${row.kind}/${row.name}`}
        words={(row) => [row.kind]}
        hint="Admins can put any definition under a password, and designers their own."
        actions={(row) => (
          <RowActions
            name={row.name}
            main={row.locked.length > 0 && { label: "Unlock", icon: IconLockOpen, onClick: () => unlock(row) }}
            more={
              designs && row.has_password
                ? [
                    {
                      label: "Change password",
                      icon: IconPassword,
                      onClick: () => open(<PasswordDialog existing={row} onClose={close} />),
                    },
                    { label: "Decrypt", icon: IconLockOff, danger: true, onClick: () => decrypt(row) },
                    ...(administers
                      ? [{ label: "Delete", icon: IconTrash, danger: true, onClick: () => remove(row) }]
                      : []),
                  ]
                : []
            }
          />
        )}
      />
      {dialog}
    </Page>
  );
}
