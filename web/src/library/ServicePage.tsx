import { Code, List, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useParams } from "react-router";
import { api, ask, type Schemas } from "../api/client";
import { Quiet } from "../ui/cells";
import { type Column, Grid } from "../ui/Grid";
import { Page } from "../ui/Page";
import { Prose } from "../ui/Prose";
import { Section } from "../ui/Section";
import { Split } from "../ui/Split";
import { Loaded } from "../ui/states";
import { serviceUsesQuery } from "./definitions";
import { defaultInWords, requiredFirst, type Schema, typeInWords } from "./forms/schema";
import { Dependants } from "./UsedBy";
import { Versions } from "./Versions";

type Service = Schemas["ServiceSpec"];

export function ServicePage() {
  const { name = "" } = useParams();
  const service = useQuery({
    queryKey: ["library", "service", name],
    queryFn: () => ask(api.GET("/api/v1/services/{name}", { params: { path: { name } } })),
  });
  return (
    <Page title={name} about={<Prose text={service.data?.summary ?? ""} />}>
      <Loaded query={service}>
        {(spec) => (
          <Split aside={<Aside service={spec} />}>
            <Section title="Settings">
              <SettingsTable schema={spec.settings} />
            </Section>
            <Section title="Limitations">
              {spec.limitations?.length ? (
                <List size="sm" spacing={6}>
                  {spec.limitations.map((text) => (
                    <List.Item key={text}>
                      <Prose text={text} />
                    </List.Item>
                  ))}
                </List>
              ) : (
                <Quiet>It declares none.</Quiet>
              )}
            </Section>
          </Split>
        )}
      </Loaded>
    </Page>
  );
}

function SettingsTable({ schema }: { schema: Schema }) {
  const rows = requiredFirst(schema);
  const columns: Column<[string, Schema]>[] = [
    {
      title: "Setting",
      width: "28%",
      cell: ([name, each]) => (
        <>
          <b>{name}</b>
          <Text size="xs" c="dimmed">
            {typeInWords(each)}
          </Text>
        </>
      ),
    },
    { title: "Meaning", cell: ([, each]) => <Prose text={each.description ?? ""} /> },
    {
      title: "Default",
      width: 120,
      cell: ([name, each]) => (schema.required?.includes(name) ? <i>required</i> : defaultInWords(each)),
    },
  ];
  if (rows.length === 0) return <Quiet>It has none.</Quiet>;
  return <Grid label="Settings" rows={rows} columns={columns} rowKey={([name]) => name} />;
}

/** JSON values are YAML too, so this can be pasted among a workflow's steps. */
function exampleOf({ name, example = {} }: Service): string {
  const settings = Object.entries(example).map(
    ([key, value]) => `    ${key}: ${JSON.stringify(value, null, 1).replace(/\n */g, " ")}`,
  );
  return [`- uses: ${name}`, ...(settings.length ? ["  with:", ...settings] : [])].join("\n");
}

function Aside({ service }: { service: Service }) {
  const { name, inputs = [], outputs = [], variadic, ports_from } = service;
  const uses = useQuery(serviceUsesQuery);
  const gives = [
    ...(ports_from ? [`one for each of its ${ports_from}`] : []),
    ...outputs.map((port) => port || "rows"),
  ];
  return (
    <>
      <Section title="Example">
        <Code block style={{ whiteSpace: "pre-wrap" }}>
          {exampleOf(service)}
        </Code>
      </Section>
      <Section title="Connections">
        <Text size="sm">
          <Quiet>Inputs:</Quiet> {inputs.join(", ") || "none"}
          {variadic && " (several may be connected)"}
          <br />
          <Quiet>Outputs:</Quiet> {gives.join(", ") || "none"}
        </Text>
      </Section>
      <Section title="Used by">
        <Loaded query={uses}>
          {(all) => <Dependants dependants={all.find((each) => each.name === name)?.used_by ?? []} />}
        </Loaded>
      </Section>
      {!service.function && !service.package && (
        <Section title="Versions">
          <Versions kind="service" name={name} />
        </Section>
      )}
    </>
  );
}
