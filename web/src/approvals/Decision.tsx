import { Alert, Button, Group, Text, Textarea } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { IconCheck, IconInfoCircle, IconX } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { When } from "../ui/format";
import type { Approval } from "./queries";

/** What was decided, why this user cannot decide, or the means to. */
export function Decision({ approval }: { approval: Approval }) {
  const { run: id, step, status, refusal } = approval;
  const [comment, setComment] = useState("");
  const decide = useMutation({
    mutationFn: (verb: "approve" | "decline") =>
      ask(api.POST(`/api/v1/runs/{id}/${verb}`, { params: { path: { id } }, body: { step, comment } })),
    onSuccess: ({ status, workflow }) => void notifications.show({ message: `You have ${status} ${workflow}.` }),
  });
  if (status === "lapsed") return <Text size="sm">Nobody decided before the step ended.</Text>;
  if (status !== "pending")
    return (
      <Text size="sm" style={{ whiteSpace: "pre-wrap" }}>
        <b>{approval.decided_by}</b> {status} it <When time={approval.decided_at} />
        {approval.comment ? `: ${approval.comment}` : "."}
      </Text>
    );
  if (refusal)
    return (
      <Alert role="note" color="gray" icon={<IconInfoCircle />} py="xs">
        {refusal}
      </Alert>
    );
  const busy = decide.isPending || decide.isSuccess;
  return (
    <Group gap="xs" align="flex-end">
      <Textarea
        label="Comment"
        description="Every role can read it, so keep personal data out."
        flex={1}
        miw={240}
        autosize
        maxRows={6}
        maxLength={2000}
        value={comment}
        onChange={(event) => setComment(event.target.value)}
      />
      <Button
        variant="default"
        leftSection={<IconX size={16} />}
        disabled={busy}
        onClick={() => decide.mutate("decline")}
      >
        Decline
      </Button>
      <Button leftSection={<IconCheck size={16} />} disabled={busy} onClick={() => decide.mutate("approve")}>
        Approve
      </Button>
    </Group>
  );
}
