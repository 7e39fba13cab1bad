import { NavCount } from "../ui/NavCount";
import { useAwaiting } from "./queries";

export function AwaitingCount() {
  return <NavCount count={useAwaiting()} />;
}
