import { Modal } from "@mantine/core";
import { IconHistory, IconTrash } from "@tabler/icons-react";
import { type Action, useDialog } from "../ui/actions";
import { DeleteDialog } from "./DeleteDialog";
import { Versions } from "./Versions";

/** A page's dialog, with the row actions that every kind of definition has. */
export function useDefinitionActions(kind: string) {
  const { dialog, open, close } = useDialog();
  const remove = (name: string, onDone?: () => void): Action => ({
    label: "Delete",
    icon: IconTrash,
    danger: true,
    onClick: () => open(<DeleteDialog kind={kind} name={name} onClose={close} onDone={onDone} />),
  });
  const versions = (name: string): Action => ({
    label: "Versions",
    icon: IconHistory,
    onClick: () =>
      open(
        <Modal opened size="lg" title={`Versions of ${name}`} onClose={close}>
          <Versions kind={kind} name={name} />
        </Modal>,
      ),
  });
  return { dialog, open, close, remove, versions };
}
