import { ActionIcon, Select, Stack, Text, Tooltip, useComputedColorScheme } from "@mantine/core";
import { useElementSize, useHotkeys } from "@mantine/hooks";
import {
  type Icon,
  IconCopy,
  IconFocusCentered,
  IconSearch,
  IconSitemap,
  IconTrash,
  IconZoomIn,
  IconZoomOut,
} from "@tabler/icons-react";
import { Background, type EdgeChange, type NodeChange, Panel, ReactFlow, useReactFlow } from "@xyflow/react";
import { type DragEvent, useMemo } from "react";
import { Minimap, statusColors } from "../graph/Minimap";
import { canBind } from "./bindings";
import { useLab } from "./context";
import { type LabEdge, type LabNode, resourceOf, rowsAlong, SIZE } from "./graph";
import { NODE_TYPES } from "./nodes";
import { DRAGGED } from "./Palette";
import { FIT, useView } from "./useView";

export function Canvas() {
  const { actions, draft, readOnly, run } = useLab();
  const { graph, positions, selected, byHand } = actions;
  const { screenToFlowPosition, fitView, zoomIn, zoomOut } = useReactFlow();
  const { ref, width, height } = useElementSize();
  const nodes = useMemo(
    () =>
      graph.nodes.map((node) => ({
        ...node,
        position: positions.get(node.id) ?? node.position,
        selected: selected.includes(node.id),
      })),
    [graph, positions, selected],
  );
  const edges = useMemo(
    () =>
      graph.edges.map((edge) => ({
        ...edge,
        label: rowsAlong(edge, run) ?? edge.label,
        selected: selected.includes(edge.id),
      })),
    [graph, run, selected],
  );

  const canvas = useMemo(() => ({ clientWidth: width, clientHeight: height }), [width, height]);
  const { large, drawn, onMove } = useView({ nodes, edges }, selected, byHand, canvas);
  const colors = useMemo(() => statusColors(new Map(run?.steps?.map((step) => [step.id, step]))), [run]);

  const canWrite = (id: string) =>
    draft.outlined.outline.steps.some((step) => step.id === id && (step.ports.length || canBind(step, "outputs")));
  const editing = (action: () => void) => () => readOnly || action();
  useHotkeys([
    ["Delete", (event) => onCanvas(event) && editing(actions.remove)()],
    ["Backspace", (event) => onCanvas(event) && editing(actions.remove)()],
    ["mod+C", actions.copy, { preventDefault: false }],
    ["mod+V", (event) => onCanvas(event) && editing(actions.paste)()],
    ["mod+D", (event) => onCanvas(event) && editing(actions.duplicate)()],
    ["mod+A", () => actions.select(nodes.map(({ id }) => id))],
  ]);

  function apply(changes: Iterable<NodeChange<LabNode> | EdgeChange<LabEdge>>) {
    const all = [...changes];
    const moves = all.flatMap((change) =>
      change.type === "position" && change.position ? [{ id: change.id, at: change.position }] : [],
    );
    if (moves.length) actions.move(moves.map(({ id, at }) => [id, at]));
    for (const change of all)
      if (change.type === "select")
        actions.select((ids) => [...ids.filter((id) => id !== change.id), ...(change.selected ? [change.id] : [])]);
  }

  function drop(event: DragEvent) {
    const item = event.dataTransfer.getData(DRAGGED);
    if (!item) return;
    event.preventDefault();
    const onto = (event.target as Element).closest(".react-flow__node, .react-flow__edge")?.getAttribute("data-id");
    const behind =
      graph.edges.find(({ id }) => id === onto)?.data?.port ?? graph.nodes.find(({ id }) => id === onto)?.id;
    const { x, y } = screenToFlowPosition({ x: event.clientX, y: event.clientY });
    actions.add(JSON.parse(item), behind ? { behind } : { at: { x: x - SIZE.width / 2, y: y - SIZE.height / 2 } });
  }

  return (
    <div className="lab-canvas" ref={ref}>
      <ReactFlow<LabNode, LabEdge>
        aria-label="Canvas"
        nodes={drawn.nodes}
        edges={drawn.edges}
        nodeTypes={NODE_TYPES}
        forceColorMode={useComputedColorScheme()}
        minZoom={large ? 0.3 : 0.1}
        connectionRadius={48}
        deleteKeyCode={null}
        zoomOnDoubleClick={false}
        nodesConnectable={!readOnly}
        onViewportChange={onMove}
        onNodesChange={apply}
        onEdgesChange={apply}
        isValidConnection={({ source, target }) => source !== target && !(resourceOf(target) && !canWrite(source))}
        onConnect={({ source, sourceHandle, target }) => actions.connect(source, sourceHandle ?? source, target)}
        onDragOver={(event) => event.dataTransfer.types.includes(DRAGGED) && event.preventDefault()}
        onDrop={drop}
      >
        <Background gap={20} size={1.5} />
        <Panel position="bottom-left">
          <ActionIcon.Group orientation="vertical">
            <Tool label="Zoom in" icon={IconZoomIn} onClick={zoomIn} />
            <Tool label="Zoom out" icon={IconZoomOut} onClick={zoomOut} />
            {!large && <Tool label="Fit to view" icon={IconFocusCentered} onClick={() => fitView(FIT)} />}
            <Tool label="Lay out" icon={IconSitemap} onClick={actions.tidyUp} />
          </ActionIcon.Group>
        </Panel>
        {large && (
          <>
            <Panel position="top-left">
              <Select
                aria-label="Find a step"
                placeholder="Find a step"
                size="xs"
                w={240}
                leftSection={<IconSearch size={14} />}
                searchable
                limit={50}
                nothingFoundMessage="No such step"
                data={draft.outlined.outline.steps.map(({ id }) => id)}
                value={null}
                onChange={(id) => id && actions.select([id])}
              />
            </Panel>
            <Minimap nodes={nodes} colors={colors} canvas={canvas} />
          </>
        )}
        {!readOnly && selected.length > 0 && (
          <Panel position="top-right">
            <ActionIcon.Group>
              <Tool label="Duplicate" icon={IconCopy} onClick={actions.duplicate} />
              <Tool label="Delete" icon={IconTrash} onClick={actions.remove} />
            </ActionIcon.Group>
          </Panel>
        )}
      </ReactFlow>
      {draft.loaded && !nodes.length && (
        <Stack className="lab-hint" gap={4}>
          <Text fw={600}>Drag a step here</Text>
          <Text size="sm" c="dimmed">
            Most workflows start with “input” or “read”. Drop the next step onto it to link the two.
          </Text>
        </Stack>
      )}
    </div>
  );
}

/** A key that is pressed in a dialog or a form is not meant for the selection. */
const onCanvas = ({ target }: KeyboardEvent) => !(target as Element).closest("[role=dialog], .lab-inspector");

export function Tool({
  label,
  icon: Shape,
  onClick,
  disabled,
}: {
  label: string;
  icon: Icon;
  onClick: () => void;
  disabled?: boolean;
}) {
  return (
    <Tooltip label={label} openDelay={400}>
      <ActionIcon variant="default" size={30} aria-label={label} disabled={disabled} onClick={() => onClick()}>
        <Shape size={17} />
      </ActionIcon>
    </Tooltip>
  );
}
