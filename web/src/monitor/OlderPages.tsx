import { Button, Group } from "@mantine/core";
import { IconChevronRight, IconChevronsLeft } from "@tabler/icons-react";
import { useAddress } from "../ui/address";

/** Pages through a history by `before` in the address. `next` is the last run shown, if there are older ones. */
export function OlderPages({ next }: { next: string | undefined }) {
  const [address, change] = useAddress();
  const before = address.get("before");
  if (!before && !next) return null;
  return (
    <Group justify="flex-end" gap="xs">
      <Button
        variant="default"
        disabled={!before}
        leftSection={<IconChevronsLeft size={16} />}
        onClick={() => change({ before: null })}
      >
        Newest
      </Button>
      <Button
        variant="default"
        disabled={!next}
        rightSection={<IconChevronRight size={16} />}
        onClick={() => change({ before: next })}
      >
        Older
      </Button>
    </Group>
  );
}
