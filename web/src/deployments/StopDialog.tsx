import { Text } from "@mantine/core";
import { api, ask } from "../api/client";
import { FormDialog } from "../ui/FormDialog";

export function StopDialog({ workflow: name, onClose }: { workflow: string; onClose: () => void }) {
  return (
    <FormDialog
      title={`Stop ${name}?`}
      verb="Stop it"
      danger
      onClose={onClose}
      action={() => ask(api.DELETE("/api/v1/workflows/{name}/deployment", { params: { path: { name } } }))}
    >
      <Text size="sm">
        Requests under way are answered. Its programs are ended in reverse order, and then its teardown runs.
      </Text>
    </FormDialog>
  );
}
