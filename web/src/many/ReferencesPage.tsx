import { Text } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { usedByColumn } from "../library/UsedBy";
import { nameColumn, textColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { StateBadge } from "../ui/status";

type Reference = Schemas["ReferenceUse"];

const COLUMNS: Column<Reference>[] = [
  nameColumn<Reference>(),
  {
    title: "Value",
    sortBy: ({ value }) => value ?? "",
    cell: ({ value, problem }) =>
      value ?? (
        <>
          <StateBadge color="orange" icon={IconAlertTriangle}>
            Missing
          </StateBadge>
          <Text size="xs" c="dimmed">
            {problem}
          </Text>
        </>
      ),
  },
  textColumn<Reference>("From", (row) => row.source),
  usedByColumn,
];

export function ReferencesPage() {
  const references = useQuery({ queryKey: ["many", "references"], queryFn: () => ask(api.GET("/api/v1/references")) });
  return (
    <Page
      title="References"
      about="The values that a run would get now. They come from .properties files and variables on the node's machine."
    >
      <SearchTable
        noun="references"
        query={references}
        columns={COLUMNS}
        words={(row) => [row.value ?? "missing", row.source]}
        hint={`Write \${refs.NAME} in a workflow or a resource for what differs between environments.`}
      />
    </Page>
  );
}
