import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { LinkButton } from "../ui/links";
import { Empty, Loaded } from "../ui/states";
import { identityQuery } from "./queries";

/** For what makes no sense until this node has a name. */
export function WithIdentity({ children }: { children: ReactNode }) {
  return (
    <Loaded query={useQuery(identityQuery)}>
      {(identity) =>
        identity ? (
          children
        ) : (
          <Empty
            title="This node has no identity yet"
            action={<LinkButton to="/partners">Go to the partners</LinkButton>}
          >
            Sharing starts when an admin names this node and exchanges participant documents with its partners.
          </Empty>
        )
      }
    </Loaded>
  );
}
