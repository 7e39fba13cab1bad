import { Anchor } from "@mantine/core";
import { IconExternalLink } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import type { Schemas } from "../api/client";
import { addressOf } from "../library/definitions";
import { textColumn, timeColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { TextLink } from "../ui/links";
import { Page } from "../ui/Page";
import { SearchTable } from "../ui/SearchTable";
import { dataViewsQuery } from "./queries";

type DataView = Schemas["DataView"];

const COLUMNS: Column<DataView>[] = [
  {
    title: "Data view",
    sortBy: ({ name }) => name,
    cell: ({ name, url }) => (
      <Anchor href={url} target="_blank" rel="noreferrer" size="sm" fw={600}>
        {name} <IconExternalLink size={13} role="img" aria-label="opens in a new tab" />
      </Anchor>
    ),
  },
  textColumn("Index", ({ index }) => index),
  {
    title: "Workflow",
    cell: ({ workflow: name }) => <TextLink to={addressOf({ kind: "workflow", name })}>{name}</TextLink>,
  },
  timeColumn("Made", ({ run_at }) => run_at),
];

export function KibanaPage() {
  return (
    <Page
      title="Kibana"
      about="The data views that workflows have made. Each opens in Kibana, which has its own login."
    >
      <SearchTable
        noun="data views"
        query={useQuery(dataViewsQuery)}
        columns={COLUMNS}
        rowKey={({ workflow, step }) => `${workflow} ${step}`}
        words={({ index, workflow }) => [index, workflow]}
        hint="Add a “kibana” step to a workflow, and run it."
      />
    </Page>
  );
}
