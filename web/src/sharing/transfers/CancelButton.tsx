import { Button, Text } from "@mantine/core";
import { IconBan } from "@tabler/icons-react";
import { useState } from "react";
import { api, ask } from "../../api/client";
import { useCan } from "../../api/session";
import { FormDialog } from "../../ui/FormDialog";

export function CancelButton({ id }: { id: string }) {
  const [asking, setAsking] = useState(false);
  if (!useCan("operator")) return null;
  return (
    <>
      <Button variant="default" leftSection={<IconBan size={16} />} onClick={() => setAsking(true)}>
        Cancel transfer
      </Button>
      {asking && (
        <FormDialog
          title="End this transfer?"
          verb="End it"
          danger
          onClose={() => setAsking(false)}
          action={() => ask(api.POST("/api/v1/transfers/{id}/cancel", { params: { path: { id } } }))}
        >
          <Text size="sm">It ends on all its nodes. The contract stays as it is.</Text>
        </FormDialog>
      )}
    </>
  );
}
