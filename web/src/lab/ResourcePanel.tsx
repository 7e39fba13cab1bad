import { Button, CloseButton, Group, Stack, Table, Text, Title } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useCan } from "../api/session";
import { definitionQuery } from "../library/definitions";
import { asText } from "../library/forms/schema";
import { Loaded } from "../ui/states";
import { useLab } from "./context";
import { omit } from "./document";

export function ResourcePanel({ name }: { name: string }) {
  const { actions } = useLab();
  const isAdmin = useCan("admin");
  return (
    <Stack p="sm" gap="sm">
      <Group gap="xs" wrap="nowrap">
        <Title order={2} flex={1} lineClamp={1}>
          {name}
        </Title>
        <CloseButton aria-label="Back to the details" onClick={() => actions.select([])} />
      </Group>
      <Text size="sm" c="dimmed">
        Link this resource to a step to read it, or a step to it to write it. A change to it holds for every workflow.
      </Text>
      <Loaded query={useQuery(definitionQuery({ kind: "resource", name }))}>
        {(resource) => (
          <>
            <Table style={{ overflowWrap: "anywhere" }}>
              <Table.Tbody>
                {Object.entries(omit(resource, ["kind", "name"])).map(([key, value]) => (
                  <Table.Tr key={key}>
                    <Table.Th w={110}>{key}</Table.Th>
                    <Table.Td>{asText(value)}</Table.Td>
                  </Table.Tr>
                ))}
              </Table.Tbody>
            </Table>
            {isAdmin && (
              <Button variant="default" onClick={() => actions.setResourceDialog({ name })}>
                Edit resource
              </Button>
            )}
          </>
        )}
      </Loaded>
    </Stack>
  );
}
