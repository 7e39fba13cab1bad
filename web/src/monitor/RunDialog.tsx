import { Button, Checkbox, Group, Modal, Stack, Text } from "@mantine/core";
import { IconPlayerPlay } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { type FormEvent, useState } from "react";
import { ApiError, api, ask, lockedBy, type Schemas } from "../api/client";
import { ErrorNote, Loaded } from "../ui/states";
import { type Answer, defaultAnswer, FileField, ParamField } from "./ParamField";

type Props = {
  workflow: string;
  onClose: () => void;
  onStarted: (run: { id: string }) => void;
  /** The workflow keeps running. */
  deploys?: boolean;
};
type Answers = Record<string, Answer>;

/** Asks for a stored workflow's parameters and files, and starts it. It is open for as long as it is rendered. */
export function RunDialog({ workflow, ...props }: Props) {
  const takes = useQuery({
    queryKey: ["monitor", "interface", workflow],
    queryFn: () => ask(api.POST("/api/v1/interfaces", { body: { workflow } })),
    gcTime: 0,
  });
  return (
    <Modal
      opened
      onClose={props.onClose}
      title={
        <Text fw={650}>
          {props.deploys ? "Deploy" : "Run"} {workflow}
        </Text>
      }
    >
      <Loaded query={takes}>{(takes) => <RunForm takes={takes} {...props} />}</Loaded>
      {lockedBy(takes.error).length > 0 && (
        <Stack mt="md" gap="xs">
          <Text size="sm">Without the password, it starts with its default parameters.</Text>
          <RunForm takes={{ workflow, params: {}, inputs: {}, outputs: {} }} {...props} />
        </Stack>
      )}
    </Modal>
  );
}

function RunForm({ takes, deploys, onClose, onStarted }: Omit<Props, "workflow"> & { takes: Schemas["Interface"] }) {
  const [params, setParams] = useState<Answers>({});
  const [inputs, setInputs] = useState<Answers>({});
  const [dryRun, setDryRun] = useState(false);
  const [submitted, setSubmitted] = useState(false);
  const start = useMutation({
    mutationFn: async (): Promise<{ id: string }> => {
      const address = { path: { name: takes.workflow } };
      const given = { params: await sendParams(params, takes) };
      if (deploys) {
        const body = { ...given, restart: true };
        return { id: (await ask(api.POST("/api/v1/workflows/{name}/deployment", { params: address, body }))).run };
      }
      const body = { ...given, inputs: await sendFiles(inputs), dry_run: dryRun };
      return ask(api.POST("/api/v1/workflows/{name}/runs", { params: address, body }));
    },
    meta: { inline: true },
    onSuccess: (run) => onStarted(run),
  });
  const declared = Object.entries(takes.params);
  const problems = start.error instanceof ApiError ? start.error.problems : [];
  const problemWith = (name: string) => problems.find((each) => each.field?.split(/[.[]/)[1] === name)?.message;
  const lacksFile = (name: string) =>
    takes.params[name]?.type === "file" && takes.params[name].required && !params[name];
  const lacksInput = (step: string) => !takes.inputs[step] && !inputs[step];
  const askForFile = (lacking: boolean) => (submitted && lacking ? "Choose a file." : undefined);

  function submit(event: FormEvent) {
    event.preventDefault();
    event.stopPropagation();
    setSubmitted(true);
    if (!Object.keys(takes.params).some(lacksFile) && !Object.keys(takes.inputs).some(lacksInput)) start.mutate();
  }

  return (
    <Stack component="form" onSubmit={submit}>
      {Object.entries(deploys ? {} : takes.inputs).map(([step, hasPlace]) => (
        <FileField
          key={step}
          label={`File for ${step}`}
          description="Its extension tells its format."
          required={!hasPlace}
          value={inputs[step] ?? null}
          error={askForFile(lacksInput(step))}
          onChange={(file) => setInputs({ ...inputs, [step]: file })}
        />
      ))}
      {declared.map(([name, param]) => (
        <ParamField
          key={name}
          name={name}
          param={param}
          value={params[name] ?? defaultAnswer(param)}
          error={askForFile(lacksFile(name)) ?? problemWith(name)}
          onChange={(value) => setParams({ ...params, [name]: value })}
        />
      ))}
      {deploys ? (
        <Text size="sm">It runs until it is stopped, and takes the place of an earlier deployment.</Text>
      ) : (
        <Checkbox
          label="Dry run"
          description="Process all rows, and publish nothing."
          checked={dryRun}
          onChange={(event) => setDryRun(event.target.checked)}
        />
      )}
      {!declared.some(([name]) => problemWith(name)) && <ErrorNote error={start.error} />}
      <Group justify="flex-end" gap="xs">
        <Button variant="default" onClick={onClose}>
          Cancel
        </Button>
        <Button type="submit" loading={start.isPending} leftSection={<IconPlayerPlay size={16} />}>
          {deploys ? "Deploy it" : "Start run"}
        </Button>
      </Group>
    </Stack>
  );
}

/** An empty field leaves the default in force, except that a text with a default can be emptied. */
async function sendParams(answers: Answers, takes: Schemas["Interface"]): Promise<Record<string, unknown>> {
  const canBeEmpty = (name: string) => takes.params[name]?.type === "string" && takes.params[name].default != null;
  const texts = Object.entries(answers).filter(
    ([name, text]) => typeof text === "string" && (text || canBeEmpty(name)),
  );
  return { ...Object.fromEntries(texts), ...(await sendFiles(answers)) };
}

async function sendFiles(answers: Answers): Promise<Record<string, Schemas["Upload"]>> {
  const uploads: Record<string, Schemas["Upload"]> = {};
  for (const [name, file] of Object.entries(answers)) if (file instanceof File) uploads[name] = await upload(file);
  return uploads;
}

export function upload(file: File): Promise<Schemas["Upload"]> {
  return ask(
    api.POST("/api/v1/uploads", {
      params: { query: { name: file.name } },
      headers: { "Content-Type": "application/octet-stream" },
      // The schema calls bytes a string. The browser streams the file from disk.
      body: "",
      bodySerializer: () => file,
    }),
  );
}
