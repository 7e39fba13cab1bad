import { Button, Paper } from "@mantine/core";
import { IconPencil } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useNavigate, useParams } from "react-router";
import { api, ask, type Schemas } from "../../api/client";
import { useCan } from "../../api/session";
import { definitionQuery, dependantsQuery } from "../../library/definitions";
import { asText } from "../../library/forms/schema";
import { Dependants } from "../../library/UsedBy";
import { useDefinitionActions } from "../../library/useDefinitionActions";
import { Versions } from "../../library/Versions";
import { RowActions } from "../../ui/actions";
import { Page } from "../../ui/Page";
import { Section } from "../../ui/Section";
import { Split } from "../../ui/Split";
import { Loaded } from "../../ui/states";
import { OfferingDialog } from "./OfferingDialog";
import { PinPanel } from "./PinPanel";
import { Promised } from "./Promised";
import { SORTS, sortOf } from "./sorts";

export function OfferingPage() {
  const { name = "" } = useParams();
  const navigate = useNavigate();
  const administers = useCan("admin");
  const { dialog, open, close, remove } = useDefinitionActions("offering");
  const offering = useQuery(definitionQuery({ kind: "offering", name }));
  const dependants = useQuery(dependantsQuery({ kind: "offering", name }));
  const pin = useQuery({
    queryKey: ["sharing", "pin", name],
    queryFn: () => ask(api.GET("/api/v1/offerings/{name}/pin", { params: { path: { name } } })),
  });
  const actions = (
    <>
      <Button
        leftSection={<IconPencil size={16} />}
        onClick={() => open(<OfferingDialog name={name} onClose={close} />)}
      >
        Edit
      </Button>
      <RowActions name={name} more={[remove(name, () => navigate("/offerings"))]} />
    </>
  );
  const aside = (
    <>
      <Section title="Contracts">
        <Loaded query={dependants}>{(users) => <Dependants dependants={users} />}</Loaded>
      </Section>
      <Section title="Versions">
        <Versions kind="offering" name={name} />
      </Section>
    </>
  );
  return (
    <Page title={name} about={asText(offering.data?.description)} actions={administers && offering.data && actions}>
      <Loaded query={offering}>
        {(document) => (
          <Split aside={aside}>
            <Section title={SORTS[sortOf(document)].label}>
              <Paper withBorder p="md">
                <Promised
                  offer={{
                    ...(document as Schemas["Promise"]),
                    columns: Array.isArray(document.columns) ? document.columns : null,
                  }}
                />
              </Paper>
            </Section>
            <Section title="Pin">
              <Loaded query={pin}>{(pin) => <PinPanel pin={pin} />}</Loaded>
            </Section>
          </Split>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}
