import { Anchor, Code, Group, Text, TextInput } from "@mantine/core";
import { IconExternalLink } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { type ChangeEvent, useState } from "react";
import { api, ask } from "../api/client";
import { saveContent } from "../monitor/run/useDownload";
import { FormDialog } from "../ui/FormDialog";
import { ErrorNote } from "../ui/states";

const TITLES = { run: "DAG", deploy: "Deployment DAG", stop: "Teardown DAG" };

export function AirflowDialog({ workflow: name, onClose }: { workflow: string; onClose: () => void }) {
  const params = { path: { name } };
  const { data, error } = useQuery({
    queryKey: ["airflow", name],
    queryFn: () => ask(api.GET("/api/v1/workflows/{name}/airflow", { params })),
    gcTime: 0,
  });
  const [options, setOptions] = useState({ cron: "", timezone: "UTC", connection: "towpath" });
  const field = (key: keyof typeof options) => ({
    value: options[key],
    onChange: (event: ChangeEvent<HTMLInputElement>) => setOptions({ ...options, [key]: event.target.value }),
  });
  const body = { ...options, cron: options.cron.trim() || null };
  return (
    <FormDialog
      title={`${name} in Airflow`}
      verb="Download"
      onClose={onClose}
      action={async () => {
        const { text, file } = await ask(api.POST("/api/v1/workflows/{name}/airflow", { params, body }));
        saveContent(text, file);
      }}
    >
      {error && <ErrorNote error={error} />}
      {data?.dags.map(({ id, does, url }) => (
        <Group key={id} gap="xs" justify="space-between">
          {url ? (
            <Anchor href={url} target="_blank" rel="noreferrer" size="sm">
              {TITLES[does]} <IconExternalLink size={13} aria-hidden />
            </Anchor>
          ) : (
            <Text size="sm">{TITLES[does]}</Text>
          )}
          <Code style={{ overflowWrap: "anywhere" }}>{id}</Code>
        </Group>
      ))}
      <Text size="sm" c="dimmed">
        Put the file in the DAG folder of Airflow 3, which takes a few minutes to find it.
        {data && !data.dags[0]?.url && " With TOWPATH_AIRFLOW_URL set on the server, this links to Airflow."}
      </Text>
      <TextInput
        label="Schedule"
        description={
          data?.has_own_cron
            ? "Towpath schedules it. To have Airflow do so, first remove its cron trigger."
            : "A cron expression, such as 0 3 * * *. Left empty, it runs when triggered."
        }
        disabled={data?.has_own_cron}
        {...field("cron")}
      />
      <TextInput label="Time zone" required {...field("timezone")} />
      <TextInput
        label="Connection"
        description="The one in Airflow that holds Towpath's address and a token."
        required
        {...field("connection")}
      />
    </FormDialog>
  );
}
