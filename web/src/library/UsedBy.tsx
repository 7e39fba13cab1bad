import { Anchor, Button, List, Popover } from "@mantine/core";
import { Link } from "react-router";
import type { Schemas } from "../api/client";
import { Quiet } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { addressOf } from "./definitions";

type Dependant = Schemas["Dependant"];

function DependantLink({ dependant }: { dependant: Dependant }) {
  return (
    <Anchor component={Link} to={addressOf(dependant)} size="sm">
      {dependant.name}
    </Anchor>
  );
}

export function Dependants({ dependants }: { dependants: Dependant[] }) {
  if (dependants.length === 0) return <Quiet>Nothing uses it.</Quiet>;
  return (
    <List listStyleType="none" p={0} spacing={4} size="sm" mah={320} style={{ overflowY: "auto" }}>
      {dependants.map((each) => (
        <List.Item key={addressOf(each)}>
          <DependantLink dependant={each} /> <Quiet>{each.kind}</Quiet>
        </List.Item>
      ))}
    </List>
  );
}

function UsedBy({ dependants }: { dependants: Dependant[] }) {
  const [first, ...others] = dependants;
  if (!first) return <Quiet>–</Quiet>;
  return (
    <>
      <DependantLink dependant={first} />{" "}
      {others.length > 0 && (
        <Popover shadow="md" trapFocus returnFocus>
          <Popover.Target>
            <Button variant="default" size="compact-xs" aria-label={`${others.length} more`}>
              +{others.length}
            </Button>
          </Popover.Target>
          <Popover.Dropdown>
            <Dependants dependants={others} />
          </Popover.Dropdown>
        </Popover>
      )}
    </>
  );
}

export const usedByColumn: Column<{ used_by: Dependant[] }> = {
  title: "Used by",
  width: "17%",
  sortBy: (row) => row.used_by.length,
  cell: (row) => <UsedBy dependants={row.used_by} />,
};
