import { IconAlertTriangle, IconPin, IconVersions } from "@tabler/icons-react";
import { StateBadge } from "../../ui/status";

export function PinBadge({ behind, problem }: { behind: boolean; problem: string | null }) {
  if (problem)
    return (
      <StateBadge color="red" icon={IconAlertTriangle}>
        Needs repair
      </StateBadge>
    );
  return behind ? (
    <StateBadge color="orange" icon={IconVersions}>
      Behind
    </StateBadge>
  ) : (
    <StateBadge color="teal" icon={IconPin}>
      Current
    </StateBadge>
  );
}
