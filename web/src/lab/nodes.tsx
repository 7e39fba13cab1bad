import { Text, ThemeIcon, Tooltip } from "@mantine/core";
import { IconAlertTriangleFilled, IconDatabase } from "@tabler/icons-react";
import { Handle, type Node, type NodeProps, Position, useUpdateNodeInternals } from "@xyflow/react";
import { useEffect, useRef } from "react";
import { StatusBadge } from "../ui/status";
import { useLab } from "./context";
import { handlesOf, type StepData } from "./graph";
import { ServiceIcon } from "./ServiceIcon";

function StepNode({ id, data: { step, uses, summary, mistakes } }: NodeProps<Node<StepData>>) {
  const { run, actions } = useLab();
  const status = run?.steps?.find((each) => each.id === id)?.status;
  // Ports stand in the order of the steps that they feed, so that their links do not cross.
  const across = (port: string) =>
    actions.positions.get(actions.graph.edges.find(({ data }) => data?.port === port)?.target ?? id)?.x ?? 0;
  const handles = handlesOf(step).sort((a, b) => across(a) - across(b));
  const shape = handles.join(" ");
  const measured = useRef(shape);
  const remeasure = useUpdateNodeInternals();
  useEffect(() => {
    if (measured.current !== shape) remeasure(id);
    measured.current = shape;
  }, [id, shape, remeasure]);
  return (
    <div className="lab-node" data-wrong={mistakes.length > 0 || undefined} data-status={status}>
      <Handle type="target" position={Position.Top} data-rows={step.most_inputs !== 0} />
      <ServiceIcon service={uses} />
      <div className="lab-node-text">
        <Text size="sm" fw={600} truncate>
          {id}
        </Text>
        <Text size="xs" c="dimmed" truncate>
          {[id !== uses && uses, summary].filter(Boolean).join(" · ")}
        </Text>
      </div>
      {mistakes.length > 0 && (
        <Tooltip label={mistakes.join(" ")} multiline maw={320}>
          <IconAlertTriangleFilled
            role="img"
            aria-label={`Mistake: ${mistakes.join(" ")}`}
            size={18}
            color="var(--mantine-color-error)"
          />
        </Tooltip>
      )}
      {status && (
        <span className="lab-node-status">
          <StatusBadge status={status} />
        </span>
      )}
      {handles.map((handle, index) => (
        <Handle
          key={handle}
          id={handle}
          type="source"
          position={Position.Bottom}
          data-rows={step.ports.length > 0}
          style={{ left: `${((index + 0.5) / handles.length) * 100}%` }}
        >
          {handle !== id && <span className="lab-port">{handle.slice(id.length + 1)}</span>}
        </Handle>
      ))}
    </div>
  );
}

function ResourceNode({ data }: NodeProps<Node<{ name: string }>>) {
  return (
    <div className="lab-node" data-resource>
      <Handle type="target" position={Position.Top} />
      <ThemeIcon variant="light" color="cyan" size={34} radius="xl">
        <IconDatabase size={20} />
      </ThemeIcon>
      <div className="lab-node-text">
        <Text size="sm" fw={600} truncate>
          {data.name}
        </Text>
        <Text size="xs" c="dimmed">
          resource
        </Text>
      </div>
      <Handle type="source" position={Position.Bottom} />
    </div>
  );
}

export const NODE_TYPES = { step: StepNode, resource: ResourceNode };
