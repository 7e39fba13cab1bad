import { Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { api, ask } from "../../api/client";
import { FormDialog } from "../../ui/FormDialog";

export function RevokeDialog({ name, verb, onClose }: { name: string; verb: string; onClose: () => void }) {
  const done = (away: string[]) => {
    if (away.length)
      notifications.show({
        autoClose: false,
        message: `${away.join(", ")} could not be reached, and will be told later. This node refuses already.`,
      });
    onClose();
  };
  return (
    <FormDialog
      title={`${verb} ${name}?`}
      verb={verb}
      danger
      onClose={onClose}
      onDone={done}
      action={() => ask(api.POST("/api/v1/contracts/{name}/revoke", { params: { path: { name } } }))}
    >
      <Text size="sm">
        This ends it for all parties, with any transfer under way, and the same terms cannot be signed again. What has
        been delivered cannot be called back.
      </Text>
    </FormDialog>
  );
}
