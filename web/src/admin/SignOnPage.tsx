import { notifications } from "@mantine/notifications";
import { IconPencil, IconPlugConnected } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { providersQuery } from "../api/signOn";
import { DeletedButton } from "../library/DeletedButton";
import { listQuery } from "../library/definitions";
import { useDefinitionActions } from "../library/useDefinitionActions";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn, textColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { SignOnDialog } from "./SignOnDialog";

export function SignOnPage() {
  const { dialog, open, close, remove, versions } = useDefinitionActions("sign_on");
  const providers = useQuery(providersQuery).data;
  const redirectUri = (name: string) => providers?.find((each) => each.name === name)?.url.concat("/callback");
  const columns: Column<Schemas["Listed"]>[] = [
    nameColumn(),
    textColumn("Redirect URI", ({ name }) => redirectUri(name) ?? ""),
    timeColumn("Changed", (provider) => provider.updated_at),
  ];
  const test = useMutation({
    mutationFn: (name: string) => ask(api.POST("/api/v1/sign-on/{name}/test", { params: { path: { name } } })),
    onSuccess: (_, name) => notifications.show({ color: "teal", message: `${name} answers, and accepts the client.` }),
  });
  const edit = (name?: string) => open(<SignOnDialog name={name} onClose={close} />);
  return (
    <Page
      title="Single sign-on"
      about="The OpenID Connect providers through which people log in. Each must know its redirect URI."
      actions={
        <>
          <DeletedButton kind="sign_on" needs="admin" />
          <NewButton noun="provider" onClick={() => edit()} />
        </>
      }
    >
      <SearchTable
        noun="providers"
        query={useQuery(listQuery("sign_on"))}
        columns={columns}
        words={(provider) => [provider.description]}
        hint="Everybody logs in with a password. Store your client's secret under Secrets, then add the provider."
        actions={({ name }) => (
          <RowActions
            name={name}
            main={{ label: "Edit", icon: IconPencil, onClick: () => edit(name) }}
            more={[
              { label: "Test", icon: IconPlugConnected, onClick: () => test.mutate(name) },
              versions(name),
              remove(name),
            ]}
          />
        )}
      />
      {dialog}
    </Page>
  );
}
