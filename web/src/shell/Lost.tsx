import { Button } from "@mantine/core";
import { Link } from "react-router";
import { Page } from "../ui/Page";
import { Empty } from "../ui/states";

export function NoSuchPage() {
  return (
    <Page title="No such page">
      <Empty
        title="Nothing is at this address"
        action={
          <Button component={Link} to="/">
            Go to the overview
          </Button>
        }
      />
    </Page>
  );
}

export function Crashed() {
  return (
    <Page title="Something went wrong">
      <Empty title="This page could not be shown" action={<Button onClick={() => location.reload()}>Reload</Button>}>
        The server may have been upgraded since you opened it.
      </Empty>
    </Page>
  );
}
