import { Anchor, Button } from "@mantine/core";
import type { Icon } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { Link } from "react-router";

export function TextLink({ to, children }: { to: string; children: ReactNode }) {
  return (
    <Anchor component={Link} to={to} inherit underline="always">
      {children}
    </Anchor>
  );
}

type Props = { to: string; icon?: Icon; variant?: string; children: string };

export function LinkButton({ to, icon: Shape, variant, children }: Props) {
  return (
    <Button component={Link} to={to} variant={variant} leftSection={Shape && <Shape size={16} />}>
      {children}
    </Button>
  );
}
