import { Anchor, Checkbox, Paper, Table, Text } from "@mantine/core";
import { IconAlertTriangle, IconCheck, IconPencil, IconPlayerPlay, IconTrash } from "@tabler/icons-react";
import { count } from "../ui/format";
import { StateBadge } from "../ui/status";
import { type Reject, reasonText } from "./queries";

const STATES = {
  open: { color: "orange", icon: IconAlertTriangle },
  corrected: { color: "indigo", icon: IconPencil },
  replaying: { color: "blue", icon: IconPlayerPlay },
  replayed: { color: "teal", icon: IconCheck },
  discarded: { color: "gray", icon: IconTrash },
};

const stateOf = ({ state, history }: Reject) =>
  state === "open" && history.some(({ action }) => action === "correct") ? "corrected" : state;

type Props = {
  rejects: Reject[];
  /** Null if the user can do nothing with them. */
  selected: string[] | null;
  onSelect: (ids: string[]) => void;
  onOpen: (id: string) => void;
};

export function RejectTable({ rejects, selected, onSelect, onOpen }: Props) {
  const hasCells = rejects.some(({ row }) => row);
  return (
    <Paper withBorder style={{ overflowX: "auto" }}>
      <Table aria-label="Rejects" highlightOnHover verticalSpacing={6}>
        <Table.Thead>
          <Table.Tr>
            {selected && <Table.Td w={32} />}
            {["Id", "State", "Step", "Source", "Reason", ...(hasCells ? ["Cells"] : [])].map((title) => (
              <Table.Th key={title}>{title}</Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rejects.map((reject) => (
            <Table.Tr key={reject.id}>
              {selected && (
                <Table.Td>
                  <Checkbox
                    aria-label={`Select ${reject.id}`}
                    disabled={reject.state !== "open"}
                    checked={selected.includes(reject.id)}
                    onChange={({ currentTarget: { checked } }) =>
                      onSelect(checked ? [...selected, reject.id] : selected.filter((id) => id !== reject.id))
                    }
                  />
                </Table.Td>
              )}
              <Table.Td style={{ whiteSpace: "nowrap" }}>
                <Anchor component="button" type="button" size="sm" fw={600} onClick={() => onOpen(reject.id)}>
                  {reject.id}
                </Anchor>
              </Table.Td>
              <Table.Td>
                <StateBadge {...STATES[stateOf(reject)]}>{stateOf(reject)}</StateBadge>
              </Table.Td>
              <Lines first={reject.step} second={reject.workflow} />
              <Lines
                first={reject.source ?? "–"}
                second={reject.kind === "file" ? "the whole file" : reject.position && `at ${count(reject.position)}`}
              />
              <Table.Td miw={180}>{reasonText(reject)}</Table.Td>
              {hasCells && <Cells reject={reject} />}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </Paper>
  );
}

function Lines({ first, second }: { first: string; second: string | number | null }) {
  return (
    <Table.Td maw={220} miw={90} style={{ overflowWrap: "anywhere" }}>
      {first}
      <Text size="xs" c="dimmed">
        {second}
      </Text>
    </Table.Td>
  );
}

function Cells({ reject: { row } }: { reject: Reject }) {
  return (
    <Table.Td miw={200} maw={420}>
      <Text size="xs" ff="monospace" lineClamp={2} style={{ overflowWrap: "anywhere" }}>
        {Object.entries(row ?? {})
          .map(([name, cell]) => `${name}=${cell ?? ""}`)
          .join(" · ")}
      </Text>
    </Table.Td>
  );
}
