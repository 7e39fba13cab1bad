import { Button } from "@mantine/core";
import { IconPencil } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "react-router";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { RowActions } from "../ui/actions";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Section } from "../ui/Section";
import { Split } from "../ui/Split";
import { Loaded } from "../ui/states";
import { ConnectionTest } from "./ConnectionTest";
import { definitionQuery, dependantsQuery, interfacesQuery } from "./definitions";
import { asText, isMapping } from "./forms/schema";
import { InterfaceNotes } from "./InterfaceNotes";
import { ResourceDialog } from "./ResourceDialog";
import { ResourceRows } from "./ResourceRows";
import { Dependants } from "./UsedBy";
import { useDefinitionActions } from "./useDefinitionActions";
import { Versions } from "./Versions";

function inWords(value: unknown): string {
  if (Array.isArray(value)) return value.map(asText).join(", ");
  return isMapping(value)
    ? inWords(Object.entries(value).map(([key, each]) => `${key}: ${asText(each)}`))
    : asText(value);
}

const COLUMNS: Column<[string, unknown]>[] = [
  { title: "Setting", width: 180, cell: ([key]) => <b>{key}</b> },
  { title: "Value", cell: ([, value]) => inWords(value) },
];

export function ResourcePage() {
  const { name = "" } = useParams();
  const navigate = useNavigate();
  const [designs, administers] = [useCan("designer"), useCan("admin")];
  const { dialog, open, close, remove } = useDefinitionActions("resource");
  const resource = useQuery(definitionQuery({ kind: "resource", name }));
  const dependants = useQuery(dependantsQuery({ kind: "resource", name }));
  const interfaces = useQuery(interfacesQuery);
  const actions = (
    <>
      <Button
        leftSection={<IconPencil size={16} />}
        onClick={() => open(<ResourceDialog name={name} onClose={close} />)}
      >
        Edit
      </Button>
      <RowActions name={name} more={[remove(name, () => navigate("/resources"))]} />
    </>
  );
  const aside = (
    <>
      <Section title="Guarantee">
        <Loaded query={interfaces}>{(all) => <InterfaceNotes schema={all[asText(resource.data?.interface)]} />}</Loaded>
      </Section>
      <Section title="Used by">
        <Loaded query={dependants}>{(users) => <Dependants dependants={users} />}</Loaded>
      </Section>
      <Section title="Versions">
        <Versions kind="resource" name={name} />
      </Section>
    </>
  );
  return (
    <Page title={name} about={asText(resource.data?.description)} actions={administers && resource.data && actions}>
      <Loaded query={resource}>
        {({ kind: _kind, name: _name, description: _description, version, ...settings }) => (
          <Split aside={aside}>
            <Section title="Settings">
              <Grid label="Settings" rows={Object.entries(settings)} columns={COLUMNS} rowKey={([key]) => key} />
              {designs && (
                <ConnectionTest
                  key={`${name} ${version}`}
                  test={() => ask(api.POST("/api/v1/resources/{name}/test", { params: { path: { name } } }))}
                />
              )}
            </Section>
            {designs && (
              <Section title="Rows">
                <ResourceRows key={`${name} ${version}`} name={name} />
              </Section>
            )}
          </Split>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
