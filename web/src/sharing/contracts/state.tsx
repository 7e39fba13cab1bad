import { IconBan, IconCalendarOff, IconCheck, IconClock, IconHourglass } from "@tabler/icons-react";
import { StateBadge } from "../../ui/status";
import type { ContractStatus } from "../queries";

const STATES = {
  proposed: { color: "violet", icon: IconHourglass },
  in_force: { color: "teal", icon: IconCheck },
  not_yet_valid: { color: "blue", icon: IconClock },
  expired: { color: "gray", icon: IconCalendarOff },
  revoked: { color: "red", icon: IconBan },
};

export function ContractBadge({ state }: { state: ContractStatus["state"] }) {
  return <StateBadge {...STATES[state]}>{state.replaceAll("_", " ")}</StateBadge>;
}

export function SignatureBadge({ signed }: { signed: boolean }) {
  return signed ? (
    <StateBadge color="teal" icon={IconCheck}>
      Signed
    </StateBadge>
  ) : (
    <StateBadge color="gray" icon={IconHourglass}>
      Unsigned
    </StateBadge>
  );
}
