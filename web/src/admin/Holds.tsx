import { NumberInput, Text } from "@mantine/core";
import { IconLockOpen, IconTrash } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { RowActions, useDialog } from "../ui/actions";
import { nameColumn, textColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import { type Column, Grid } from "../ui/Grid";
import { Section } from "../ui/Section";

type Held = Schemas["HeldBack"];

const DROPPABLE: Held["kind"][] = ["contract", "token", "user"];

const COLUMNS: Column<Held>[] = [
  nameColumn(),
  textColumn("Kind", ({ kind }) => kind),
  textColumn("Why", ({ reason }) => reason),
];

export function Holds() {
  const { dialog, open, close } = useDialog();
  const holds = useQuery({ queryKey: ["admin", "holds"], queryFn: () => ask(api.GET("/api/v1/holds")) });
  const drop = ({ kind, name }: Held) =>
    open(
      <FormDialog
        title={`Drop ${kind} ${name}?`}
        verb="Drop"
        danger
        action={() => ask(api.DELETE("/api/v1/holds/{kind}/{name}", { params: { path: { kind, name } } }))}
        onClose={close}
      >
        <Text size="sm">The password, token or signature from the backup will never work again.</Text>
      </FormDialog>,
    );
  if (!holds.data?.length) return null;
  return (
    <Section title="Held back since the restore">
      <Grid
        label="Held back"
        rows={holds.data}
        columns={COLUMNS}
        rowKey={({ kind, name }) => `${kind}/${name}`}
        actions={(held) => (
          <RowActions
            name={held.name}
            main={{
              label: "Release",
              icon: IconLockOpen,
              onClick: () => open(<ReleaseDialog held={held} onClose={close} />),
            }}
            more={[
              DROPPABLE.includes(held.kind) && {
                label: "Drop",
                icon: IconTrash,
                danger: true,
                onClick: () => drop(held),
              },
            ]}
          />
        )}
      />
      {dialog}
    </Section>
  );
}

function ReleaseDialog({ held: { kind, name, last_sequence }, onClose }: { held: Held; onClose: () => void }) {
  const [last, setLast] = useState<number | string>(last_sequence ?? "");
  const body = { last_sequence: last === "" ? null : Number(last) };
  return (
    <FormDialog
      title={`Release ${kind} ${name}?`}
      verb="Release"
      action={() => ask(api.POST("/api/v1/holds/{kind}/{name}/release", { params: { path: { kind, name } }, body }))}
      onClose={onClose}
    >
      <Text size="sm">It works again as it did when the backup was made.</Text>
      {kind === "workflow" && (
        <NumberInput
          label="Last sequence number used"
          description="Raise it if files were collected after the backup."
          hideControls
          allowDecimal={false}
          allowNegative={false}
          value={last}
          onChange={setLast}
        />
      )}
    </FormDialog>
  );
}
