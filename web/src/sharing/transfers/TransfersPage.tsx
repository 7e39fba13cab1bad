import { IconListDetails } from "@tabler/icons-react";
import { useCan } from "../../api/session";
import { LinkButton } from "../../ui/links";
import { Page } from "../../ui/Page";
import { RELEASES } from "../address";
import { TransferTable } from "./TransferTable";

export function TransfersPage() {
  return (
    <Page
      title="Transfers"
      about="Each order that this node has had a part in, newest first."
      actions={
        useCan("admin") && (
          <LinkButton to={RELEASES} variant="default" icon={IconListDetails}>
            Who received what
          </LinkButton>
        )
      }
    >
      <TransferTable />
    </Page>
  );
}
