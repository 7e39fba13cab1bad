import { Outlet } from "react-router";
import { useCan } from "../api/session";
import { Page } from "../ui/Page";
import { Empty } from "../ui/states";

export function AdminsOnly() {
  if (useCan("admin")) return <Outlet />;
  return (
    <Page title="For admins only">
      <Empty title="Your role does not allow this page">An admin can change your role.</Empty>
    </Page>
  );
}
