import { Button, Text } from "@mantine/core";
import { IconDownload, IconPencil, IconUpload } from "@tabler/icons-react";
import { useMutation, useQuery } from "@tanstack/react-query";
import { api, ask, type Schemas } from "../api/client";
import { useCan } from "../api/session";
import { saveContent } from "../monitor/run/useDownload";
import { NewButton, RowActions } from "../ui/actions";
import { nameColumn, Quiet, textColumn } from "../ui/cells";
import type { Column } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { SearchTable } from "../ui/SearchTable";
import { DeletedButton } from "./DeletedButton";
import { addressOf } from "./definitions";
import { ImportDialog } from "./ImportDialog";
import { ServiceEditor } from "./ServiceEditor";
import { usedByColumn } from "./UsedBy";
import { useDefinitionActions } from "./useDefinitionActions";

type Service = Schemas["Used"] & Schemas["ServiceEntry"];

async function fetchServices(): Promise<Service[]> {
  const [entries, uses] = await Promise.all([
    ask(api.GET("/api/v1/service-catalogue")),
    ask(api.GET("/api/v1/library/services")),
  ]);
  return entries.map((entry) => ({
    ...uses.find(({ name }) => name === entry.name),
    ...entry,
    kind: "service",
    description: entry.summary ?? "",
    version: entry.version ?? null,
    used_by: uses.find(({ name }) => name === entry.name)?.used_by ?? [],
  }));
}

const originOf = ({ origin, source, version }: Service) =>
  ({
    "built-in": "Built in",
    own: `Own, version ${version}`,
    package: `Package ${source}`,
    imported: `Imported from ${source}`,
  })[origin];

function Limitations({ service: { problem, limitations = [] } }: { service: Service }) {
  if (problem)
    return (
      <Text size="xs" c="var(--mantine-color-error)">
        Unusable: {problem}
      </Text>
    );
  if (!limitations.length) return <Quiet>–</Quiet>;
  return (
    <Text size="xs" c="dimmed" lineClamp={2}>
      <Prose text={limitations.join(" ")} />
    </Text>
  );
}

const COLUMNS: Column<Service>[] = [
  nameColumn<Service>(addressOf),
  textColumn("Origin", originOf, 160),
  { title: "Limitations", width: "32%", cell: (row) => <Limitations service={row} /> },
  usedByColumn,
];

export function ServicesPage() {
  const [designs, administers] = [useCan("designer"), useCan("admin")];
  const { dialog, open, close, remove, versions } = useDefinitionActions("service");
  const exporting = useMutation({
    mutationFn: async (name: string) => {
      // As text, since JavaScript would alter numbers and the order of keys.
      const params = { path: { name } };
      saveContent(
        await ask(api.GET("/api/v1/service-catalogue/{name}/export", { params, parseAs: "text" })),
        `${name}.json`,
      );
    },
  });
  return (
    <Page
      title="Services"
      about="What a step can do. Admins add commands and remote services, or import those of another node."
      actions={
        administers && (
          <>
            <DeletedButton kind="service" needs="admin" />
            <Button
              variant="default"
              leftSection={<IconUpload size={16} />}
              onClick={() => open(<ImportDialog onClose={close} />)}
            >
              Import
            </Button>
            <NewButton noun="service" onClick={() => open(<ServiceEditor onClose={close} />)} />
          </>
        )
      }
    >
      <SearchTable
        noun="services"
        query={useQuery({ queryKey: ["library", "service catalogue"], queryFn: fetchServices })}
        columns={COLUMNS}
        rowKey={({ origin, name }) => `${origin} ${name}`}
        words={(row) => [row.description, originOf(row)]}
        hint="An admin can add one."
        actions={({ name, version, sort }) =>
          version && (
            <RowActions
              name={name}
              more={[
                administers &&
                  sort !== "python" && {
                    label: "Edit",
                    icon: IconPencil,
                    onClick: () => open(<ServiceEditor name={name} onClose={close} />),
                  },
                designs && { label: "Export", icon: IconDownload, onClick: () => exporting.mutate(name) },
                versions(name),
                administers && remove(name),
              ]}
            />
          )
        }
      />
      {dialog}
    </Page>
  );
}
