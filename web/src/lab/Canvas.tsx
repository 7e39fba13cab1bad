import { ActionIcon, Stack, Text, Tooltip, useComputedColorScheme } from "@mantine/core";
import { useElementSize, useHotkeys } from "@mantine/hooks";
import {
  type Icon,
  IconCopy,
  IconFocusCentered,
  IconSitemap,
  IconTrash,
  IconZoomIn,
  IconZoomOut,
} from "@tabler/icons-react";
import { Background, type EdgeChange, type NodeChange, Panel, ReactFlow, useReactFlow } from "@xyflow/react";
import { type DragEvent, useEffect, useMemo } from "react";
import { useLab } from "./context";
import { type LabEdge, type LabNode, resourceOf, rowsAlong, SIZE } from "./graph";
import { NODE_TYPES } from "./nodes";
import { DRAGGED } from "./Palette";

const FIT = { maxZoom: 1, padding: "28px" } as const;
const MOST_DRAWN_OFF_SCREEN = 150;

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

  // The view follows an automatic layout, and leaves alone one that was made by hand.
  const extent = byHand || !nodes.length ? "" : [nodes.length, edges.length, width, height].join();
  useEffect(() => void (extent && fitView(FIT)), [extent, fitView]);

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
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        forceColorMode={useComputedColorScheme()}
        minZoom={0.05}
        connectionRadius={48}
        deleteKeyCode={null}
        zoomOnDoubleClick={false}
        nodesConnectable={!readOnly}
        onlyRenderVisibleElements={nodes.length > MOST_DRAWN_OFF_SCREEN}
        onNodesChange={apply}
        onEdgesChange={apply}
        isValidConnection={({ source, target }) => source !== target && !(resourceOf(source) && resourceOf(target))}
        onConnect={({ source, sourceHandle, target }) => actions.connect(source, sourceHandle ?? source, target)}
        onDragOver={(event) => event.dataTransfer.types.includes(DRAGGED) && event.preventDefault()}
        onDrop={drop}
      >
        <Background gap={20} size={1.5} />
        <Panel position="bottom-left">
          <ActionIcon.Group orientation="vertical">
            <Tool label="Zoom in" icon={IconZoomIn} onClick={zoomIn} />
            <Tool label="Zoom out" icon={IconZoomOut} onClick={zoomOut} />
            <Tool label="Fit to view" icon={IconFocusCentered} onClick={() => fitView(FIT)} />
            <Tool label="Lay out" icon={IconSitemap} onClick={actions.tidyUp} />
          </ActionIcon.Group>
        </Panel>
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
