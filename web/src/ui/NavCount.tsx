import { Badge } from "@mantine/core";

/** How many things await the user behind an entry of the navigation. */
export function NavCount({ count = 0 }: { count?: number }) {
  return count ? (
    <Badge size="sm" px={6}>
      {count > 99 ? "99+" : count}
    </Badge>
  ) : null;
}
