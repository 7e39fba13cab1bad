import { useQuery } from "@tanstack/react-query";
import { NavCount } from "../ui/NavCount";
import { openQuery } from "./queries";

export function OpenCount() {
  return <NavCount count={useQuery(openQuery).data?.reduce((sum, { count }) => sum + count, 0)} />;
}
