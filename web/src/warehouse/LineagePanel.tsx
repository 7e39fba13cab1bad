import { Anchor, Button, CloseButton, Group, Stack, Text, Title } from "@mantine/core";
import { useState } from "react";
import { addressOf } from "../library/definitions";
import { Quiet } from "../ui/cells";
import { count } from "../ui/format";
import { TextLink } from "../ui/links";
import { Prose } from "../ui/Prose";
import { SIDE_COLORS } from "./LineageGraph";
import { type Lineage, type Relatives, type Thing, workflowsOf } from "./lineage";

const PAGE = 12;

type Props = { lineage: Lineage; thing: Thing; relatives: Relatives; onSelect: (id: string | null) => void };

export function LineagePanel({ lineage: { things }, thing, relatives, onSelect }: Props) {
  const named = (ids: Set<string>) => [...ids].flatMap((id) => things.get(id) ?? []);
  const loaded = thing.generated_from ? [...things.values()].filter((e) => workflowsOf(e).includes(thing.name)) : [];
  return (
    <Stack gap="sm">
      <Group justify="space-between" wrap="nowrap" align="flex-start">
        <Title order={2}>{thing.name}</Title>
        <CloseButton aria-label="Close the panel" onClick={() => onSelect(null)} />
      </Group>
      <Text size="sm">
        {thing.description && (
          <>
            <Prose text={thing.description} />{" "}
          </>
        )}
        <TextLink to={addressOf(thing)}>Open the {thing.kind}</TextLink>
      </Text>
      {thing.withheld && <Quiet>It is encrypted, so what it reads and writes is not shown.</Quiet>}
      {thing.loads?.map(({ name, workflows, hidden }) => (
        <div key={name}>
          <Title order={3} fz="sm">
            Load {name}
          </Title>
          {hidden && <Quiet>An encrypted workflow holds it.</Quiet>}
          {workflows.length === 0 && !hidden && <Quiet>Nothing runs it.</Quiet>}
          {workflows.map(({ workflow, reason }) => (
            <Text key={workflow} size="sm">
              <TextLink to={addressOf({ kind: "workflow", name: workflow })}>{workflow}</TextLink>: {reason}
            </Text>
          ))}
        </div>
      ))}
      {loaded.length > 0 && <Things title="Loads" color={SIDE_COLORS.selected} things={loaded} onSelect={onSelect} />}
      <Things title="Upstream" color={SIDE_COLORS.upstream} things={named(relatives.upstream)} onSelect={onSelect} />
      <Things
        title="Downstream"
        color={SIDE_COLORS.downstream}
        things={named(relatives.downstream)}
        onSelect={onSelect}
      />
    </Stack>
  );
}

type ListProps = { title: string; color: string; things: Thing[]; onSelect: (id: string) => void };

function Things({ title, color, things, onSelect }: ListProps) {
  const [limit, setLimit] = useState(PAGE);
  return (
    <Stack
      component="section"
      aria-label={title}
      gap={2}
      pl="xs"
      style={{ borderLeft: `3px solid var(--mantine-color-${color}-6)` }}
    >
      <Title order={3} fz="sm">
        {title} ({count(things.length)})
      </Title>
      {things.slice(0, limit).map(({ id, kind, name }) => (
        <Anchor key={id} component="button" size="sm" ta="left" mih={24} onClick={() => onSelect(id)}>
          {name} {kind !== "entity" && <Quiet>({kind})</Quiet>}
        </Anchor>
      ))}
      {things.length > limit && (
        <Button variant="subtle" size="compact-xs" w="fit-content" onClick={() => setLimit(limit * 5)}>
          Show more
        </Button>
      )}
    </Stack>
  );
}
