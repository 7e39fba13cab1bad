import { Alert, Button, Group, Paper, Text } from "@mantine/core";
import { IconAlarm, IconAlertTriangle, IconDownload, IconInfoCircle, IconReceipt } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { useParams } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { exactly, Facts } from "../../monitor/run/Facts";
import { saveContent, useDownload } from "../../monitor/run/useDownload";
import { Quiet } from "../../ui/cells";
import { duration, reasonOf } from "../../ui/format";
import { type Column, Grid } from "../../ui/Grid";
import { TextLink } from "../../ui/links";
import { Page } from "../../ui/Page";
import { Section } from "../../ui/Section";
import { Split } from "../../ui/Split";
import { Loaded } from "../../ui/states";
import { StatusBadge } from "../../ui/status";
import { contractAt } from "../address";
import { Chain } from "../Chain";
import type { Transfer } from "../queries";
import { CancelButton } from "./CancelButton";
import { HOP_STATUSES, HopProgress } from "./HopProgress";
import { lateHop } from "./TransferTable";
import { useTransfer } from "./useTransfer";

const NOTES: Column<Schemas["Note"]>[] = [
  { title: "Time", width: 130, cell: ({ at }) => new Date(at).toLocaleTimeString() },
  { title: "Level", width: 100, cell: ({ level }) => (level === "info" ? <Quiet>{level}</Quiet> : <b>{level}</b>) },
  { title: "Note", cell: ({ text }) => text },
];

export function TransferPage() {
  const { id = "" } = useParams();
  const query = useTransfer(id);
  const { data } = query;
  const about = data && (
    <Group gap="sm" mt={4}>
      <Group role="status" aria-label="Status of the transfer">
        <StatusBadge status={data.status} />
      </Group>
      <Text span inherit ff="monospace">
        {id}
      </Text>
      <TextLink to={contractAt(data.contract)}>Open contract</TextLink>
    </Group>
  );
  return (
    <Page
      title={data ? `Transfer under ${data.contract}` : "Transfer"}
      about={about}
      actions={data && <Actions transfer={data} />}
    >
      <Loaded query={query}>{(transfer) => <Progress transfer={transfer} />}</Loaded>
    </Page>
  );
}

function Progress({ transfer }: { transfer: Transfer }) {
  const { hops, notes, error, reason, created_at, finished_at } = transfer;
  const late = lateHop(transfer);
  const details = (
    <Section title="Details">
      <Paper withBorder p="md">
        <Facts
          of={{
            "This node": transfer.roles.join(", "),
            "Ordered by": transfer.started_by,
            Ordered: exactly(created_at),
            "Data as of":
              exactly(transfer.as_of) ?? (transfer.acknowledged ? "The snapshot is taken" : "No snapshot yet"),
            Took: finished_at && duration((Date.parse(finished_at) - Date.parse(created_at)) / 1000),
            "Saved to": transfer.saved_to,
          }}
        />
      </Paper>
    </Section>
  );
  return (
    <>
      {error && (
        <Alert color="red" icon={<IconAlertTriangle />} py="sm">
          {error}
        </Alert>
      )}
      {late && (
        <Alert color="orange" icon={<IconAlarm />} py="sm">
          {reason?.includes(late.name) ? reason : `${late.name} is late. ${reason ?? ""}`} The transfer goes on until
          the deadline.
        </Alert>
      )}
      {reason && !late && (
        <Alert color="gray" icon={<IconInfoCircle />} py="sm">
          {reasonOf(transfer)}
        </Alert>
      )}
      <Chain
        stops={hops.map((hop) => ({
          name: hop.name,
          color: hop === late ? "orange" : HOP_STATUSES[hop.status].color,
          detail: <HopProgress hop={hop} late={hop === late} />,
        }))}
      />
      <Split aside={details}>
        <Section title="Notes">
          {notes.length ? (
            <Grid label="Notes" rows={notes} columns={NOTES} rowKey={(note) => notes.indexOf(note)} />
          ) : (
            <Quiet>There is nothing to note.</Quiet>
          )}
        </Section>
      </Split>
    </>
  );
}

function Actions({ transfer: { id, file, contract, status } }: { transfer: Transfer }) {
  const download = useDownload();
  const receipt = useMutation({
    mutationFn: async () => {
      const evidence = await ask(api.GET("/api/v1/transfers/{id}/receipt", { params: { path: { id } } }));
      // `towpath verify` looks for it beside the file, under this name.
      saveContent(JSON.stringify(evidence, null, 2), `${file ?? contract}.receipt.json`);
    },
  });
  const reads = useCan("designer");
  return (
    <>
      {status === "running" && <CancelButton id={id} />}
      {status === "completed" && (
        <Button variant="default" leftSection={<IconReceipt size={16} />} onClick={() => receipt.mutate()}>
          Download receipt
        </Button>
      )}
      {file && reads && (
        <Button
          leftSection={<IconDownload size={16} />}
          loading={download.isPending}
          onClick={() => download.mutate(`/api/v1/transfers/${id}/file`)}
        >
          Download the result
        </Button>
      )}
    </>
  );
}
