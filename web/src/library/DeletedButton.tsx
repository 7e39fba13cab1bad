import { Button, Modal } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { IconRestore, IconTrash } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { type Role, useCan } from "../api/session";
import { RowActions } from "../ui/actions";
import { textColumn, timeColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { pluralOf } from "./definitions";

type Deleted = Schemas["Deleted"];

const COLUMNS: Column<Deleted>[] = [
  { title: "Name", cell: (row) => <b>{row.name}</b> },
  textColumn("Deleted by", (row) => row.deleted_by),
  timeColumn("When", (row) => row.deleted_at),
];

/** Offers to restore the deleted definitions of a kind, if there are any. */
export function DeletedButton({ kind, needs }: { kind: string; needs: Role }) {
  const [opened, setOpened] = useState(false);
  const { data: deleted = [] } = useQuery({
    queryKey: ["library", "deleted", kind],
    queryFn: () => ask(api.GET("/api/v1/library/deleted/{kind}", { params: { path: { kind } } })),
    enabled: useCan(needs),
  });
  const restore = useMutation({
    mutationFn: ({ name, version }: Deleted) =>
      ask(
        api.POST("/api/v1/definitions/{kind}/{name}/rollback", {
          params: { path: { kind, name } },
          body: { version, message: "Restored" },
        }),
      ),
    onSuccess: ({ name }) => {
      setOpened(false);
      notifications.show({ color: "teal", message: `Restored the ${kind} ${name}.` });
    },
  });
  if (!deleted.length) return null;
  return (
    <>
      <Button variant="default" leftSection={<IconTrash size={16} />} onClick={() => setOpened(true)}>
        Deleted ({deleted.length})
      </Button>
      <Modal opened={opened} size="lg" title={`Deleted ${pluralOf(kind)}`} onClose={() => setOpened(false)}>
        <Grid
          label={`Deleted ${pluralOf(kind)}`}
          rows={deleted}
          columns={COLUMNS}
          rowKey={(row) => row.name}
          actions={(row) => (
            <RowActions
              name={row.name}
              main={{ label: "Restore", icon: IconRestore, onClick: () => restore.mutate(row) }}
            />
          )}
        />
      </Modal>
    </>
  );
}
