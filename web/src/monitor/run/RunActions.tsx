import { Button, Group, Modal, Text } from "@mantine/core";
import { IconBan, IconDownload, IconPlayerPlay, IconRefresh } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { isDeployment } from "../../deployments/queries";
import { StopDialog } from "../../deployments/StopDialog";
import { isActive } from "../../ui/status";
import { RunDialog } from "../RunDialog";
import { useDownload } from "./useDownload";

export function RunActions({ run }: { run: Schemas["Run"] }) {
  const canOperate = useCan("operator");
  const canSeeRows = useCan("designer");
  const navigate = useNavigate();
  const [dialog, setDialog] = useState<"cancel" | "stop" | "run" | null>(null);
  const close = () => setDialog(null);
  const open = (started: { id: string }) => navigate(`/runs/${started.id}`);
  const params = { path: { id: run.id } };
  const cancel = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/runs/{id}/cancel", { params })),
    onSettled: close,
  });
  const retry = useMutation({
    mutationFn: () => ask(api.POST("/api/v1/runs/{id}/retry", { params })),
    onSuccess: open,
  });
  const download = useDownload();
  const active = isActive(run.status);
  const deploys = isDeployment(run);
  return (
    <Group gap="xs">
      {canOperate && active && (
        <Button
          variant="default"
          leftSection={<IconBan size={16} />}
          onClick={() => setDialog(deploys ? "stop" : "cancel")}
        >
          {deploys ? "Stop" : "Cancel run"}
        </Button>
      )}
      {canOperate && !active && run.version != null && (
        <Button variant="default" leftSection={<IconPlayerPlay size={16} />} onClick={() => setDialog("run")}>
          {deploys ? "Deploy" : "New run"}
        </Button>
      )}
      {canOperate && ["failed", "cancelled"].includes(run.status) && !run.parent && !deploys && (
        <Button leftSection={<IconRefresh size={16} />} loading={retry.isPending} onClick={() => retry.mutate()}>
          Retry
        </Button>
      )}
      {canSeeRows &&
        Object.entries(run.outputs ?? {}).map(([step, name]) => (
          <Button
            key={step}
            leftSection={<IconDownload size={16} />}
            onClick={() => download.mutate(`/api/v1/runs/${run.id}/outputs/${encodeURIComponent(step)}`)}
          >
            Download {name}
          </Button>
        ))}
      {dialog === "run" && <RunDialog deploys={deploys} workflow={run.workflow} onClose={close} onStarted={open} />}
      {dialog === "stop" && <StopDialog workflow={run.workflow} onClose={close} />}
      <Modal opened={dialog === "cancel" && active} onClose={close} title={<Text fw={650}>Cancel this run?</Text>}>
        <Text size="sm">Its running steps and sub-workflows are ended. A retry takes over what has completed.</Text>
        <Group justify="flex-end" gap="xs" mt="md">
          <Button variant="default" onClick={close}>
            Keep it running
          </Button>
          <Button color="red.9" loading={cancel.isPending} onClick={() => cancel.mutate()}>
            Cancel it
          </Button>
        </Group>
      </Modal>
    </Group>
  );
}
