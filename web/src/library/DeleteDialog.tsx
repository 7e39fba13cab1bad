import { Checkbox, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { FormDialog } from "../ui/FormDialog";
import { Loaded } from "../ui/states";
import { dependantsQuery, type Named } from "./definitions";
import { Dependants } from "./UsedBy";

export function DeleteDialog({ kind, name, ...dialog }: Named & { onClose: () => void; onDone?: () => void }) {
  const dependants = useQuery({ ...dependantsQuery({ kind, name }), gcTime: 0 });
  const mayForce = useCan("admin");
  const [force, setForce] = useState(false);
  const params = { path: { kind, name }, query: { force } };
  return (
    <FormDialog
      {...dialog}
      title={`Delete ${kind} ${name}?`}
      verb="Delete"
      danger
      disabled={dependants.isPending || (!!dependants.data?.length && !force)}
      action={() => ask(api.DELETE("/api/v1/definitions/{kind}/{name}", { params }))}
    >
      <Loaded query={dependants}>
        {(users) =>
          users.length === 0 ? (
            <Text size="sm">
              {kind === "contract"
                ? "This revokes it, or withdraws the proposal. Its versions and transfers are kept."
                : "Nothing uses it. Its versions, and any runs and logs, are kept."}
            </Text>
          ) : (
            <>
              <Text size="sm">It cannot be deleted while these use it:</Text>
              <Dependants dependants={users} />
              {mayForce ? (
                <Checkbox
                  label="Delete it anyway"
                  description="Whatever refers to it fails from then on."
                  checked={force}
                  onChange={(event) => setForce(event.target.checked)}
                />
              ) : (
                <Text size="sm">Change those first, or ask an admin to force it.</Text>
              )}
            </>
          )
        }
      </Loaded>
    </FormDialog>
  );
}
