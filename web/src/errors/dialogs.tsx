import { Checkbox, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { useNavigate } from "react-router";
import { ApiError, api, ask } from "../api/client";
import { useCan } from "../api/session";
import { runsOf } from "../monitor/address";
import { FormDialog } from "../ui/FormDialog";
import { plural } from "../ui/format";
import type { Choice } from "./queries";

type Props = { choice: Choice; onClose: () => void };

export function ReplayDialog({ choice, onClose }: Props) {
  const navigate = useNavigate();
  const designs = useCan("designer");
  const [mayInsist, setMayInsist] = useState(false);
  const [anyway, setAnyway] = useState(false);
  const replay = () =>
    ask(api.POST("/api/v1/errors/replay", { body: { ...choice, anyway, sources: [], secrets: {} } })).catch(
      (error: ApiError) => {
        const [reason, advice] = error.message.split(" If that is right, replay them with --anyway");
        if (advice) setMayInsist(designs);
        throw new ApiError(error.status, reason ?? "");
      },
    );
  return (
    <FormDialog
      title={`Replay ${plural(choice.expect, "reject")}`}
      verb="Replay"
      action={replay}
      onClose={onClose}
      onDone={([run, other]) => run && navigate(other ? runsOf(run.workflow) : `/runs/${run.id}`)}
    >
      <Text size="sm">
        They go through the workflow as it is now. A record enters at the step that rejected it, and one that fails
        again comes back here.
      </Text>
      {mayInsist && (
        <Checkbox
          label="Replay them although an earlier step has changed"
          checked={anyway}
          onChange={(event) => setAnyway(event.currentTarget.checked)}
        />
      )}
    </FormDialog>
  );
}

export function DiscardDialog({ choice, onClose }: Props) {
  const [comment, setComment] = useState("");
  return (
    <FormDialog
      title={`Discard ${plural(choice.expect, "reject")}`}
      verb="Discard"
      danger
      action={() => ask(api.POST("/api/v1/errors/discard", { body: { ...choice, comment } }))}
      onClose={onClose}
    >
      <Text size="sm">What is discarded can never be replayed.</Text>
      <TextInput
        label="Why"
        description="It goes to the audit trail, so keep personal data out."
        data-autofocus
        maxLength={2000}
        value={comment}
        onChange={(event) => setComment(event.currentTarget.value)}
      />
    </FormDialog>
  );
}

export function CorrectAllDialog({ choice, onClose }: Props) {
  const [column, setColumn] = useState("");
  const [value, setValue] = useState("");
  return (
    <FormDialog
      title={`Correct ${plural(choice.expect, "reject")}`}
      verb="Correct"
      disabled={!column}
      action={() =>
        ask(api.POST("/api/v1/errors/correct", { body: { ...choice, values: { [column]: value || null } } }))
      }
      onClose={onClose}
    >
      <TextInput
        label="Column"
        data-autofocus
        value={column}
        onChange={(event) => setColumn(event.currentTarget.value)}
      />
      <TextInput
        label="New value"
        description="Each of them gets it. Leave it empty for a blank cell."
        value={value}
        onChange={(event) => setValue(event.currentTarget.value)}
      />
    </FormDialog>
  );
}
