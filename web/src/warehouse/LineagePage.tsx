import { Group, Select, Switch, Text, Title } from "@mantine/core";
import { IconSearch } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useMemo } from "react";
import frame from "../monitor/run/run.module.css";
import { useAddress } from "../ui/address";
import { count } from "../ui/format";
import { Empty, Loaded } from "../ui/states";
import { LineageGraph } from "./LineageGraph";
import { LineagePanel } from "./LineagePanel";
import { indexed, type Lineage, lineageQuery, relativesOf } from "./lineage";
import classes from "./lineage.module.css";

export function LineagePage() {
  const query = useQuery({ ...lineageQuery, select: indexed, staleTime: 5000 });
  return (
    <div className={frame.page}>
      <title>Lineage · Towpath</title>
      <Title order={1}>Lineage</Title>
      <Loaded query={query}>
        {(lineage) =>
          lineage.things.size ? (
            <Explorer lineage={lineage} />
          ) : (
            <Empty title="Nothing to show yet">
              Resources, entities and workflows appear here once they are saved.
            </Empty>
          )
        }
      </Loaded>
    </div>
  );
}

function Explorer({ lineage }: { lineage: Lineage }) {
  const [address, change] = useAddress();
  const thing = lineage.things.get(address.get("node") ?? "");
  const selected = thing?.id ?? null;
  const alone = address.has("related") ? selected : null;
  const select = (node: string | null) => change({ node }, { replace: true });
  const relatives = useMemo(() => (selected ? relativesOf(lineage, selected) : null), [lineage, selected]);
  const shown = useMemo(() => {
    if (!alone) return lineage.things;
    const { upstream, downstream } = relativesOf(lineage, alone);
    return new Map([...lineage.things].filter(([id]) => id === alone || upstream.has(id) || downstream.has(id)));
  }, [lineage, alone]);
  const choices = useMemo(
    () => [...lineage.things.values()].map(({ id, kind, name }) => ({ value: id, label: `${name} (${kind})` })),
    [lineage],
  );
  return (
    <>
      <Group>
        <Select
          aria-label="Find"
          placeholder="Find an entity, resource or workflow"
          w={380}
          maw="100%"
          leftSection={<IconSearch size={16} />}
          searchable
          clearable
          selectFirstOptionOnChange
          clearButtonProps={{ "aria-label": "Select nothing" }}
          limit={50}
          nothingFoundMessage="Nothing has that name"
          data={choices}
          value={selected}
          onChange={select}
        />
        <Switch
          label="Only what is related"
          checked={address.has("related")}
          onChange={({ target }) => change({ related: target.checked ? "only" : null }, { replace: true })}
        />
        <Text size="sm" c="dimmed" role="status" ml="auto">
          {count(shown.size)} of {count(lineage.things.size)}
        </Text>
      </Group>
      <div className={`${frame.body} ${classes.body}`}>
        <section className={`${frame.picture} ${classes.picture}`} aria-label="Graph">
          <LineageGraph key={alone} things={shown} selected={selected} relatives={relatives} onSelect={select} />
        </section>
        {thing && relatives && (
          <section key={selected} className={frame.panel} aria-label="Selection">
            <LineagePanel lineage={lineage} thing={thing} relatives={relatives} onSelect={select} />
          </section>
        )}
      </div>
    </>
  );
}
