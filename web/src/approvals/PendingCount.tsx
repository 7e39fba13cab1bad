import { useQuery } from "@tanstack/react-query";
import { NavCount } from "../ui/NavCount";
import { pendingQuery } from "./queries";

export function PendingCount() {
  return <NavCount count={useQuery(pendingQuery).data?.length} />;
}
