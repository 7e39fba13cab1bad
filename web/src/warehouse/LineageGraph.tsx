import { IconDatabase, IconRoute, IconTable } from "@tabler/icons-react";
import { BaseEdge, type EdgeProps, getBezierPath, Handle, type NodeProps, Position } from "@xyflow/react";
import { type CSSProperties, createContext, use, useMemo } from "react";
import { GraphView, placedNodes } from "../graph/GraphView";
import graph from "../graph/graph.module.css";
import { type Relatives, type Thing, workflowsOf } from "./lineage";
import classes from "./lineage.module.css";

export const SIDE_COLORS = { upstream: "orange", downstream: "teal", selected: "indigo", other: "gray" };
type Side = keyof typeof SIDE_COLORS;
const ICONS = { entity: IconTable, resource: IconDatabase, workflow: IconRoute };
const NODE_TYPES = { thing: ThingNode };
const EDGE_TYPES = { flow: FlowEdge };

type Props = {
  things: Map<string, Thing>;
  selected: string | null;
  relatives: Relatives | null;
  onSelect: (id: string | null) => void;
};
const Shown = createContext<Props>({ things: new Map(), selected: null, relatives: null, onSelect: () => {} });

function sideOf(id: string, { selected, relatives }: Pick<Props, "selected" | "relatives">): Side | undefined {
  if (!relatives) return undefined;
  if (id === selected) return "selected";
  return relatives.upstream.has(id) ? "upstream" : relatives.downstream.has(id) ? "downstream" : "other";
}

export function LineageGraph(props: Props) {
  const { things, selected, relatives, onSelect } = props;
  const elements = useMemo(() => {
    const all = [...things.values()];
    const edges = all.flatMap(({ id: target, sources = [] }) =>
      sources
        .filter((source) => things.has(source))
        .map((source) => ({ id: `${source} ${target}`, type: "flow", source, target })),
    );
    const names = all.map(({ name }) => name);
    return { nodes: placedNodes("thing", [...things.keys()], edges, names), edges };
  }, [things]);
  const colors = useMemo(
    () => ({
      of: (id: string) => SIDE_COLORS[sideOf(id, { selected, relatives }) ?? "other"],
      top: SIDE_COLORS.selected,
    }),
    [selected, relatives],
  );
  return (
    <Shown value={props}>
      <GraphView
        {...elements}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        selected={selected}
        onDeselect={() => onSelect(null)}
        start={() => elements.edges[0]?.target ?? elements.nodes[0]?.id ?? ""}
        colors={colors}
      />
    </Shown>
  );
}

function ThingNode({ id }: NodeProps) {
  const shown = use(Shown);
  const thing = shown.things.get(id);
  if (!thing) return null;
  const [side, Icon] = [sideOf(id, shown), ICONS[thing.kind]];
  const fact = side === "upstream" || side === "downstream" ? side : workflowsOf(thing).join(", ");
  return (
    <>
      <Handle type="target" position={Position.Left} className={graph.handle} />
      <button
        type="button"
        className={`${graph.step} ${classes.thing}`}
        style={{ "--status": `var(--mantine-color-${SIDE_COLORS[side ?? "other"]}-6)` } as CSSProperties}
        data-side={side}
        aria-pressed={side === "selected"}
        title={`${thing.kind} ${thing.name}`}
        onClick={() => shown.onSelect(side === "selected" ? null : id)}
      >
        <span className={graph.title}>
          <Icon size={18} />
          <span className={graph.cut}>{thing.name}</span>
        </span>
        <span className={graph.facts}>
          <span>{thing.kind}</span>
          <span className={graph.cut}>{fact}</span>
        </span>
      </button>
      <Handle type="source" position={Position.Right} className={graph.handle} />
    </>
  );
}

function FlowEdge(edge: EdgeProps) {
  const shown = use(Shown);
  const [from, to] = [sideOf(edge.source, shown), sideOf(edge.target, shown)];
  const leadsIn = from === "upstream" && (to === "upstream" || to === "selected");
  const leadsOut = to === "downstream" && (from === "downstream" || from === "selected");
  const color = leadsIn ? SIDE_COLORS.upstream : leadsOut && SIDE_COLORS.downstream;
  const style = color
    ? { strokeWidth: 2, stroke: `var(--mantine-color-${color}-6)` }
    : { strokeWidth: 1.5, opacity: shown.relatives ? 0.25 : 0.8 };
  return <BaseEdge path={getBezierPath(edge)[0]} style={style} interactionWidth={0} />;
}
