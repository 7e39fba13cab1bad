import { Button, FileInput, Modal, Stack, Text, Textarea } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { upload } from "../monitor/RunDialog";
import { useDownload } from "../monitor/run/useDownload";
import { FormDialog } from "../ui/FormDialog";
import { count, When } from "../ui/format";
import { TextLink } from "../ui/links";
import { ErrorNote } from "../ui/states";
import { choiceOf, type Reject, reasonText, searchQuery } from "./queries";

const DONE = { correct: "Corrected", replay: "Replayed", discard: "Discarded" };

export function RejectDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const found = useQuery({ ...searchQuery({ ids: [id], state: "all", limit: 1, values: true }), staleTime: "static" });
  const reject = found.data?.rejects[0];
  const designs = useCan("designer");
  const [cells, setCells] = useState<Record<string, string>>({});
  const [file, setFile] = useState<File | null>(null);
  const editable = designs && reject?.state === "open" && (reject.kind === "file" || !!reject.row);
  const look = { title: `Reject ${id}`, size: "lg", onClose };
  if (!reject) {
    return (
      !found.isPending && (
        <Modal opened {...look}>
          <ErrorNote error={found.error} />
        </Modal>
      )
    );
  }
  const content = (
    <Stack gap="sm">
      <Facts reject={reject} />
      {Object.entries(reject.row ?? {}).map(([name, cell]) => (
        <Textarea
          key={name}
          label={name}
          description={reject.original && reject.original[name] !== cell && `Was: ${reject.original[name] ?? "blank"}`}
          error={name === reject.column && !(name in cells) && !reject.original}
          autosize
          readOnly={!editable}
          styles={{ input: { fontFamily: "var(--mantine-font-family-monospace)" } }}
          value={cells[name] ?? cell ?? ""}
          onChange={(event) => setCells({ ...cells, [name]: event.currentTarget.value })}
        />
      ))}
      {reject.kind === "record" && !reject.row && <Text c="dimmed">You may not see this record's cells.</Text>}
      {reject.kind === "file" && designs && <Download id={id} />}
      {reject.kind === "file" && editable && <FileInput label="A corrected file" value={file} onChange={setFile} />}
    </Stack>
  );
  if (!editable) {
    return (
      <Modal opened {...look}>
        {content}
      </Modal>
    );
  }
  const values = Object.fromEntries(Object.entries(cells).map(([name, text]) => [name, text || null]));
  const correct = async () =>
    ask(
      api.POST("/api/v1/errors/correct", { body: { ...choiceOf([id]), values, file: file && (await upload(file)) } }),
    );
  return (
    <FormDialog {...look} verb="Save the correction" disabled={!file && !Object.keys(cells).length} action={correct}>
      {content}
    </FormDialog>
  );
}

function Facts({ reject }: { reject: Reject }) {
  const { source, position, step, workflow, run, history } = reject;
  return (
    <Stack gap={2} fz="sm" style={{ overflowWrap: "anywhere" }}>
      <Text fw={600}>{reasonText(reject)}</Text>
      <div>
        From {source ?? "no file"}
        {position && `, position ${count(position)}`}. Rejected by “{step}” of {workflow} in{" "}
        <TextLink to={`/runs/${run}`}>{run}</TextLink>, <When time={reject.rejected_at} />.
      </div>
      {history.map(({ action, by, at, run }) => (
        <div key={at}>
          {DONE[action]} by {by} <When time={at} /> {run && <TextLink to={`/runs/${run}`}>{run}</TextLink>}
        </div>
      ))}
    </Stack>
  );
}

function Download({ id }: { id: string }) {
  const download = useDownload();
  return (
    <Button
      variant="default"
      w="fit-content"
      leftSection={<IconDownload size={16} />}
      loading={download.isPending}
      onClick={() => download.mutate(`/api/v1/errors/${id}/file`)}
    >
      Download the file
    </Button>
  );
}
