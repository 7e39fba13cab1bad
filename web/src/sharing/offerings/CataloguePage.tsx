import { Alert, Button, Group, Paper, SimpleGrid, Stack, Text, TextInput, Title } from "@mantine/core";
import { IconPlugConnectedX, IconSearch } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { Link } from "react-router";
import { useCan } from "../../api/session";
import { Tag } from "../../monitor/RunTable";
import { useAddressText } from "../../ui/address";
import { Quiet } from "../../ui/cells";
import { Page } from "../../ui/Page";
import { Section } from "../../ui/Section";
import { Loaded } from "../../ui/states";
import { NEW_CONTRACT } from "../address";
import { cataloguesQuery, type Offered, referenceOf } from "../queries";
import { Verbatim } from "../Verbatim";
import { WithIdentity } from "../WithIdentity";
import { Promised } from "./Promised";
import { SORTS, sortOf } from "./sorts";

export function CataloguePage() {
  return (
    <Page title="Catalogue" about="What partners and this node offer, as they state it now.">
      <WithIdentity>
        <Catalogues />
      </WithIdentity>
    </Page>
  );
}

function Catalogues() {
  const [search, setSearch] = useAddressText("q");
  const matches = (each: Offered) =>
    [referenceOf(each), each.description, each.columns].join(" ").toLowerCase().includes(search.trim().toLowerCase());
  return (
    <Loaded query={useQuery(cataloguesQuery)}>
      {(catalogues) => (
        <Stack gap="lg">
          <TextInput
            type="search"
            aria-label="Search offerings"
            placeholder="Search names and columns"
            leftSection={<IconSearch size={16} />}
            w={320}
            value={search}
            onChange={(event) => setSearch(event.target.value)}
          />
          {[...catalogues]
            .sort((a, b) => Number(a.own) - Number(b.own))
            .map(({ participant, own, error, offerings = [] }) => (
              <Section key={participant} title={own ? `${participant} (this node)` : participant}>
                {error && (
                  <Alert color="red" icon={<IconPlugConnectedX />} py="xs">
                    {error}
                  </Alert>
                )}
                {!error && !offerings.some(matches) && (
                  <Quiet>{offerings.length ? "Nothing matches." : "It offers nothing yet."}</Quiet>
                )}
                <SimpleGrid cols={{ base: 1, md: 2, xl: 3 }}>
                  {offerings.filter(matches).map((each) => (
                    <Card key={each.name} offer={each} />
                  ))}
                </SimpleGrid>
              </Section>
            ))}
        </Stack>
      )}
    </Loaded>
  );
}

function Card({ offer }: { offer: Offered }) {
  const query = new URLSearchParams({ [offer.infrastructure ? "hop" : "provider"]: referenceOf(offer) });
  return (
    <Paper withBorder p="md" component="article" aria-label={referenceOf(offer)}>
      <Stack gap="xs" h="100%" style={{ overflowWrap: "anywhere" }}>
        <Group justify="space-between" wrap="nowrap">
          <Title order={3} fz="md">
            {offer.name}
          </Title>
          <Tag>{SORTS[sortOf(offer)].label}</Tag>
        </Group>
        {offer.description && <Text size="sm">{offer.description}</Text>}
        <Promised offer={offer} />
        {Object.keys(offer.config?.properties ?? {}).length > 0 && (
          <details>
            <Text component="summary" size="sm" style={{ cursor: "pointer" }}>
              Schema of its config
            </Text>
            <Verbatim>{JSON.stringify(offer.config, null, 2)}</Verbatim>
          </details>
        )}
        {useCan("admin") && (
          <Button
            component={Link}
            to={`${NEW_CONTRACT}?${query}`}
            variant="default"
            size="xs"
            w="fit-content"
            mt="auto"
          >
            Use in a contract
          </Button>
        )}
      </Stack>
    </Paper>
  );
}
