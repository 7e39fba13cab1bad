import { Code, Modal } from "@mantine/core";
import { IconEye, IconPencil } from "@tabler/icons-react";
import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import type { ComponentType } from "react";
import { useCan } from "../api/session";
import { ApplyButton } from "../library/ApplyButton";
import { DeletedButton } from "../library/DeletedButton";
import { fetchStored, type Named, pluralOf } from "../library/definitions";
import { useDefinitionActions } from "../library/useDefinitionActions";
import { type Action, NewButton, RowActions } from "../ui/actions";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { Loaded } from "../ui/states";

type Props<Row> = {
  kind: string;
  title: string;
  about: string;
  hint: string;
  query: UseQueryResult<Row[]>;
  columns: Column<Row>[];
  words: (row: Row) => unknown[];
  /** Those of a row besides editing it. */
  more?: (row: Row) => (Action | false)[];
  Dialog: ComponentType<{ name?: string; onClose: () => void }>;
};

/** The table of a kind that designers edit in a dialog. */
export function DesignedPage<Row extends { name: string }>({ kind, title, about, Dialog, more, ...table }: Props<Row>) {
  const designs = useCan("designer");
  const { dialog, open, close, remove, versions } = useDefinitionActions(kind);
  const edit = (name?: string) => open(<Dialog name={name} onClose={close} />);
  const actions = (
    <>
      <DeletedButton kind={kind} needs="designer" />
      <ApplyButton />
      <NewButton noun={kind} onClick={() => edit()} />
    </>
  );
  return (
    <Page title={title} about={about} actions={designs && actions}>
      <SearchTable
        noun={pluralOf(kind)}
        {...table}
        actions={(row) => (
          <RowActions
            name={row.name}
            main={
              designs
                ? { label: "Edit", icon: IconPencil, onClick: () => edit(row.name) }
                : {
                    label: "View",
                    icon: IconEye,
                    onClick: () => open(<Written kind={kind} name={row.name} onClose={close} />),
                  }
            }
            more={[...(more?.(row) ?? []), versions(row.name), designs && remove(row.name)]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}

function Written({ kind, name, onClose }: Named & { onClose: () => void }) {
  const stored = useQuery({ queryKey: ["library", "editable", kind, name], queryFn: () => fetchStored(kind, name) });
  return (
    <Modal opened size="lg" title={name} onClose={onClose}>
      <Loaded query={stored}>
        {({ text }) => (
          <Code block tabIndex={0}>
            {text}
          </Code>
        )}
      </Loaded>
    </Modal>
  );
}
