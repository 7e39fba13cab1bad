import { Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { IconCheck, IconClock, IconPencil, IconSend, IconX } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { DeletedButton } from "../library/DeletedButton";
import { listQuery } from "../library/definitions";
import { useDefinitionActions } from "../library/useDefinitionActions";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn, Quiet, textColumn, timeColumn } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { Section } from "../ui/Section";
import { Loaded } from "../ui/states";
import { StateBadge } from "../ui/status";
import { AlertDialog } from "./AlertDialog";

type Delivery = Schemas["AlertDelivery"];

const REFRESH_MS = 5000;
const STATES = {
  sent: { color: "teal", icon: IconCheck },
  pending: { color: "yellow", icon: IconClock },
  "given up": { color: "red", icon: IconX },
};
const ALERT_COLUMNS: Column<Schemas["Listed"]>[] = [
  nameColumn(),
  textColumn("Changed by", (alert) => alert.author, 220),
  timeColumn("Changed", (alert) => alert.updated_at),
];
const DELIVERY_COLUMNS: Column<Delivery>[] = [
  timeColumn("When", (each) => each.created_at),
  textColumn("Alert", (each) => `${each.alert}, by ${each.channel}`, 220),
  textColumn("Message", (each) => each.text),
  {
    title: "State",
    width: 240,
    cell: ({ state, error, attempts }) => (
      <>
        <StateBadge {...STATES[state]}>{state}</StateBadge>
        {error && (
          <Text size="xs" c="dimmed">
            Attempt {attempts}: {error}
          </Text>
        )}
      </>
    ),
  },
];

export function AlertsPage() {
  const { dialog, open, close, remove, versions } = useDefinitionActions("alert");
  const deliveries = useQuery({
    queryKey: ["admin", "deliveries"],
    queryFn: () => ask(api.GET("/api/v1/deliveries")),
    refetchInterval: REFRESH_MS,
  });
  const test = useMutation({
    mutationFn: (name: string) => ask(api.POST("/api/v1/alerts/{name}/test", { params: { path: { name } } })),
    onSuccess: (_, name) => notifications.show({ color: "teal", message: `The test of ${name} was delivered.` }),
  });
  const edit = (name?: string) => open(<AlertDialog name={name} onClose={close} />);
  return (
    <Page
      title="Alerts"
      about="Who is told when a run fails, is late or does not start."
      actions={
        <>
          <DeletedButton kind="alert" needs="admin" />
          <NewButton noun="alert" onClick={() => edit()} />
        </>
      }
    >
      <SearchTable
        noun="alerts"
        query={useQuery(listQuery("alert"))}
        columns={ALERT_COLUMNS}
        words={(alert) => [alert.description]}
        hint="Nobody is told when something goes wrong. Add an alert, by webhook or by email."
        actions={({ name }) => (
          <RowActions
            name={name}
            main={{ label: "Edit", icon: IconPencil, onClick: () => edit(name) }}
            more={[
              { label: "Send a test", icon: IconSend, onClick: () => test.mutate(name) },
              versions(name),
              remove(name),
            ]}
          />
        )}
      />
      <Section title="Latest messages">
        <Loaded query={deliveries}>
          {(rows) =>
            rows.length ? (
              <Grid
                label="Latest messages"
                rows={rows}
                columns={DELIVERY_COLUMNS}
                rowKey={(row) => rows.indexOf(row)}
              />
            ) : (
              <Quiet>No alert has been raised yet.</Quiet>
            )
          }
        </Loaded>
      </Section>
      {dialog}
    </Page>
  );
}
