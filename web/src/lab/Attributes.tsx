import { Badge, Code, Group, Stack, Text, TextInput, UnstyledButton } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { IconCheck, IconCopy, IconSearch } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask, type Schemas } from "../api/client";
import { Prose } from "../ui/Prose";
import { ErrorNote } from "../ui/states";
import { useLab } from "./context";

const MOST_SHOWN = 60;

/** What the draft can look up. A step is not offered its own results, which it would wait for for ever. */
export function Attributes({ stepId }: { stepId?: string }) {
  const { document } = useLab().draft.outlined;
  const [search, setSearch] = useState("");
  const { data = [], error } = useQuery({
    queryKey: ["lab", "attributes", JSON.stringify(document)],
    queryFn: () => ask(api.POST("/api/v1/drafts/attributes", { body: { document } })),
    placeholderData: keepPreviousData,
  });
  const found = data.filter(
    ({ name, description }) =>
      !name.startsWith(`steps.${stepId}.`) && `${name} ${description}`.toLowerCase().includes(search.toLowerCase()),
  );
  return (
    <Stack gap="xs">
      <Text size="xs" c="dimmed">
        For paths, SQL, headers and trailers. Choose one to copy it.
      </Text>
      <TextInput
        aria-label="Search attributes"
        placeholder="Search"
        leftSection={<IconSearch size={14} />}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
      />
      <ErrorNote error={error} />
      {found.slice(0, MOST_SHOWN).map((attribute) => (
        <Entry key={attribute.name} attribute={attribute} />
      ))}
      {(found.length > MOST_SHOWN || (search && !found.length)) && (
        <Text size="xs" c="dimmed">
          {found.length ? `Search to find the other ${found.length - MOST_SHOWN}.` : "No attribute matches."}
        </Text>
      )}
    </Stack>
  );
}

function Entry({ attribute }: { attribute: Schemas["Attribute"] }) {
  const { copy, copied, error } = useClipboard();
  const lookUp = `\${${attribute.name}}`;
  return (
    <div>
      <UnstyledButton aria-label={`Copy ${lookUp}`} onClick={() => copy(lookUp)}>
        <Group gap={6} wrap="nowrap">
          <Code style={{ overflowWrap: "anywhere" }}>{lookUp}</Code>
          {copied ? <IconCheck size={14} /> : <IconCopy size={14} />}
          {attribute.static && (
            <Badge size="xs" variant="default" flex="none">
              static
            </Badge>
          )}
        </Group>
      </UnstyledButton>
      <Text size="xs" c="dimmed">
        {error ? "This browser does not allow copying here." : <Prose text={attribute.description} />}
      </Text>
    </div>
  );
}
