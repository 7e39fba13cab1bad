import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Page } from "../ui/Page";
import { Pager } from "../ui/Pager";
import { Empty, Loaded } from "../ui/states";
import { ApprovalPanel } from "./ApprovalPanel";
import { keyOf, pendingQuery } from "./queries";

const PAGE = 10;

export function ApprovalsPage() {
  const pending = useQuery(pendingQuery);
  const [wantedPage, setPage] = useState(1);
  const pages = Math.ceil((pending.data?.length ?? 0) / PAGE);
  const page = Math.min(wantedPage, pages);
  return (
    <Page title="Approvals" about="Runs that wait for a second person's decision, oldest first.">
      <Loaded query={pending}>
        {(all) =>
          all.length ? (
            all.slice((page - 1) * PAGE, page * PAGE).map((each) => <ApprovalPanel key={keyOf(each)} approval={each} />)
          ) : (
            <Empty title="Nothing awaits a decision">A run shows here when it reaches an “approve” step.</Empty>
          )
        }
      </Loaded>
      <Pager pages={pages} page={page} onChange={setPage} />
    </Page>
  );
}
