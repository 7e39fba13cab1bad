import type { Schemas } from "../../api/client";
import { Facts } from "../../monitor/run/Facts";
import { count } from "../../ui/format";

/** All of a contract besides its chain. */
export function Conditions({ contract, uses }: { contract: Schemas["Contract"]; uses?: number | null }) {
  const { description, purpose, valid_from, valid_until, max_uses, warn_after, deadline } = contract;
  return (
    <Facts
      of={{
        Description: description,
        Purpose: purpose || "Not stated",
        Valid: `From ${valid_from ?? "the last signature"} until ${valid_until ?? "it is revoked"}`,
        "Use limit": max_uses ? count(max_uses) : "None",
        "Used so far": uses,
        "A hop is late after": warn_after,
        "A hop fails after": deadline,
      }}
    />
  );
}
