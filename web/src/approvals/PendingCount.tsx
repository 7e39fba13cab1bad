import { Badge } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { pendingQuery } from "./queries";

export function PendingCount() {
  const pending = useQuery(pendingQuery).data?.length;
  return pending ? (
    <Badge size="sm" px={6}>
      {pending > 99 ? "99+" : pending}
    </Badge>
  ) : null;
}
