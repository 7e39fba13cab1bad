import { Button, Code, Group, PasswordInput, Text } from "@mantine/core";
import { IconAlertTriangle, IconCheck, IconDownload, IconKey, IconRefresh, IconX } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { useDialog } from "../ui/actions";
import { nameColumn } from "../ui/cells";
import { FormDialog } from "../ui/FormDialog";
import { count, fileSize } from "../ui/format";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { Section } from "../ui/Section";
import { ErrorNote, Loaded } from "../ui/states";
import { StateBadge } from "../ui/status";
import { Holds } from "./Holds";

const LOOKS = {
  ok: { color: "teal", icon: IconCheck },
  warning: { color: "orange", icon: IconAlertTriangle },
  failed: { color: "red", icon: IconX },
};
const CHECKS: Column<Schemas["Check"]>[] = [
  { ...nameColumn(), title: "Check", width: 130 },
  {
    title: "Result",
    width: 110,
    cell: ({ status }) => <StateBadge {...LOOKS[status]}>{status}</StateBadge>,
  },
  {
    title: "Finding",
    cell: ({ finding, advice }) => (
      <div style={{ overflowWrap: "anywhere", minWidth: 220 }}>
        {finding}
        {advice && (
          <Text size="sm" fw={600}>
            <Prose text={advice} />
          </Text>
        )}
      </div>
    ),
  },
];

export function MaintenancePage() {
  // It reads the whole store, so it runs only when asked.
  const checks = useQuery({
    queryKey: ["admin", "doctor"],
    queryFn: () => ask(api.GET("/api/v1/doctor")),
    staleTime: "static",
    gcTime: 0,
  });
  return (
    <Page title="Maintenance" about="Backups, the node's key, and checks of this server.">
      <Holds />
      <Backups />
      <NodeKey />
      <Section title="Doctor">
        <Loaded query={checks}>
          {(rows) => <Grid label="Checks" rows={rows} columns={CHECKS} rowKey={({ name }) => name} />}
        </Loaded>
        <Group>
          <Button
            variant="default"
            leftSection={<IconRefresh size={16} />}
            loading={checks.isFetching}
            onClick={() => checks.refetch()}
          >
            Check again
          </Button>
        </Group>
      </Section>
    </Page>
  );
}

function Backups() {
  const { dialog, open, close } = useDialog();
  const [made, setMade] = useState<Schemas["Backup"]>();
  const missing = made?.contents.missing ?? [];
  const done = (backup: Schemas["Backup"]) => {
    setMade(backup);
    close();
  };
  return (
    <Section title="Backup">
      <Text size="sm">
        Definitions, history, secrets, keys and state in one file under a passphrase, while work goes on. To bring it
        back, run <Code>towpath restore FILE</Code> on a clean machine.
      </Text>
      {missing.length > 0 && (
        <ErrorNote
          error={new Error(`It lacks ${count(missing.length)} files that the spool has lost: ${missing[0]}`)}
        />
      )}
      <Group gap="xs">
        <Button
          variant={made ? "default" : "filled"}
          onClick={() => open(<BackupDialog onDone={done} onClose={close} />)}
        >
          Make a backup
        </Button>
        {made && (
          <Button component="a" href={`/api/v1/backups/${made.id}`} download leftSection={<IconDownload size={16} />}>
            Download ({fileSize(made.size)})
          </Button>
        )}
      </Group>
      {dialog}
    </Section>
  );
}

function BackupDialog({ onDone, onClose }: { onDone: (backup: Schemas["Backup"]) => void; onClose: () => void }) {
  const [passphrase, setPassphrase] = useState("");
  const [repeated, setRepeated] = useState("");
  return (
    <FormDialog
      title="Make a backup"
      verb="Back up"
      disabled={passphrase.length < 12 || passphrase !== repeated}
      action={() => ask(api.POST("/api/v1/backups", { body: { passphrase } }))}
      onDone={onDone}
      onClose={onClose}
    >
      <PasswordInput
        label="Passphrase"
        description="At least 12 characters. Nothing else opens the backup, and nobody can reset it."
        required
        data-autofocus
        autoComplete="new-password"
        value={passphrase}
        onChange={(event) => setPassphrase(event.target.value)}
      />
      <PasswordInput
        label="Repeat it"
        required
        autoComplete="new-password"
        value={repeated}
        onChange={(event) => setRepeated(event.target.value)}
      />
    </FormDialog>
  );
}

function NodeKey() {
  const { dialog, open, close } = useDialog();
  const state = useQuery({ queryKey: ["admin", "key"], queryFn: () => ask(api.GET("/api/v1/key")) });
  const prepare = () =>
    open(
      <FormDialog
        title="Prepare the next key?"
        verb="Prepare"
        action={() => ask(api.POST("/api/v1/key/next"))}
        onClose={close}
      >
        <Text size="sm">This makes a file on the server, which each standby server needs before the rotation.</Text>
      </FormDialog>,
    );
  const rotate = () =>
    open(
      <FormDialog
        title="Rotate the key?"
        verb="Rotate"
        action={() => ask(api.POST("/api/v1/key/rotation"))}
        onClose={close}
      >
        <Text size="sm">
          Secrets, pseudonyms and this node's identity stay the same. Encrypted definitions ask for their passwords
          again, and copies of the old key's file stop working.
        </Text>
      </FormDialog>,
    );
  return (
    <Section title="Key">
      <Loaded query={state}>
        {(key) => (
          <>
            <Text size="sm" style={{ overflowWrap: "anywhere" }}>
              The key that seals this node's secrets has the fingerprint <Code>{key.fingerprint}</Code>.
              {key.next_fingerprint && (
                <>
                  {" "}
                  Before you rotate it, copy <Code>{key.next_file}</Code> to each standby server's home.
                </>
              )}
            </Text>
            <Group>
              <Button
                variant="default"
                leftSection={<IconKey size={16} />}
                onClick={key.needs_preparing ? prepare : rotate}
              >
                {key.needs_preparing ? "Prepare the next key" : "Rotate the key"}
              </Button>
            </Group>
          </>
        )}
      </Loaded>
      {dialog}
    </Section>
  );
}
