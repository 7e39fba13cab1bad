import { Alert, Button, Group, Text } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { Diff } from "../../library/Diff";
import { addressOf } from "../../library/definitions";
import { useDialog } from "../../ui/actions";
import { FormDialog } from "../../ui/FormDialog";
import { When } from "../../ui/format";
import { type Column, Grid } from "../../ui/Grid";
import { TextLink } from "../../ui/links";
import { PinBadge } from "./PinBadge";

export function PinPanel({ pin }: { pin: Schemas["Pin"] }) {
  const { dialog, open, close } = useDialog();
  const administers = useCan("admin");
  const keys = Object.keys({ ...pin.pinned, ...pin.current });
  const behind = !pin.problem && keys.some((key) => pin.pinned[key] !== pin.current[key]);
  const inWords = (version?: number) => (version ? `version ${version}` : "–");
  const columns: Column<string>[] = [
    {
      title: "Definition",
      cell: (key) => {
        const [kind = "", name = ""] = key.split("/");
        return (
          <>
            {kind} <TextLink to={addressOf({ kind, name })}>{name}</TextLink>
          </>
        );
      },
    },
    { title: "Pinned", cell: (key) => inWords(pin.pinned[key]) },
    { title: "Current", cell: (key) => inWords(pin.current[key]) },
  ];
  const move = () =>
    ask(
      api.POST("/api/v1/offerings/{name}/pin", {
        params: { path: { name: pin.offering } },
        body: { versions: pin.current },
      }),
    );
  const confirm = () =>
    open(
      <FormDialog
        title={`Move the pin of ${pin.offering}?`}
        verb="Move the pin"
        size="lg"
        action={move}
        onClose={close}
      >
        <Text size="sm">Every contract's next transfer is then made with these changes. Nobody signs again.</Text>
        <Diff text={pin.diff} />
      </FormDialog>,
    );
  return (
    <>
      <Group gap="xs">
        <PinBadge behind={behind} problem={pin.problem} />
        <Text size="sm" flex={1}>
          Pinned by {pin.pinned_by} <When time={pin.pinned_at} />.{" "}
          {behind && "Later edits are not released until the pin is moved."}
        </Text>
        {behind && administers && (
          <Button size="xs" onClick={confirm}>
            Move the pin
          </Button>
        )}
      </Group>
      {pin.problem && (
        <Alert color="red" icon={<IconAlertTriangle />}>
          {pin.problem}
        </Alert>
      )}
      <Grid label="Pinned versions" rows={keys} columns={columns} rowKey={(key) => key} />
      {behind && <Diff text={pin.diff} />}
      {dialog}
    </>
  );
}
