import { Button, CloseButton, Text, TextInput, ThemeIcon, Tooltip, UnstyledButton } from "@mantine/core";
import { useHotkeys } from "@mantine/hooks";
import { IconBookmark, IconDatabase, IconPlus, IconSearch } from "@tabler/icons-react";
import { useQueries } from "@tanstack/react-query";
import { type ReactNode, useRef, useState } from "react";
import { api, ask } from "../api/client";
import { useCan, useSession } from "../api/session";
import { fetchStored, listQuery } from "../library/definitions";
import { asText } from "../library/forms/schema";
import { FormDialog } from "../ui/FormDialog";
import { useLab } from "./context";
import { mappingOf } from "./document";
import { servicesQuery } from "./queries";
import { GROUPS, groupOf, ServiceIcon } from "./ServiceIcon";
import type { Item } from "./useActions";

export const DRAGGED = "application/x-towpath-item";

type Entry = { name: string; about: string; icon: ReactNode; item: Item; onDelete?: () => void };

async function fetchPresets() {
  const listed = await ask(api.GET("/api/v1/definitions/{kind}", { params: { path: { kind: "preset" } } }));
  return Promise.all(
    listed
      .filter(({ locked }) => !locked?.length)
      .map(async (preset) => ({ ...preset, ...(await fetchStored("preset", preset.name)) })),
  );
}

export function Palette() {
  const { actions, services } = useLab();
  const [search, setSearch] = useState("");
  const [deleting, setDeleting] = useState<string>();
  const field = useRef<HTMLInputElement>(null);
  const isAdmin = useCan("admin");
  const me = useSession().data?.name;
  const lists = useQueries({
    queries: [{ queryKey: ["lab", "presets"], queryFn: fetchPresets }, listQuery("resource"), servicesQuery],
  });
  const [{ data: presets = [] }, { data: resources = [] }] = lists;
  // A list that came late would push another entry under the pointer.
  const isComplete = !lists.some(({ isPending }) => isPending);
  useHotkeys([["/", () => field.current?.focus(), { usePhysicalKeys: false }]]);

  const all: [string, Entry[]][] = [
    [
      "Presets",
      presets.map(({ name, description, document, owner }) => ({
        name,
        about: description || asText(document.uses),
        icon: (
          <ThemeIcon component="span" variant="light" color="yellow" size={24}>
            <IconBookmark size={15} />
          </ThemeIcon>
        ),
        item: { step: { id: name, uses: asText(document.uses), with: mappingOf(document.with) } },
        onDelete: isAdmin || owner === me ? () => setDeleting(name) : undefined,
      })),
    ],
    ...GROUPS.map((group): [string, Entry[]] => [
      group.title,
      services
        .filter(({ name, admin_only }) => groupOf(name) === group && (isAdmin || !admin_only))
        .sort((a, b) => Object.keys(group.icons).indexOf(a.name) - Object.keys(group.icons).indexOf(b.name))
        .map(({ name, summary = "" }) => ({
          name,
          about: summary,
          icon: <ServiceIcon service={name} size={24} />,
          item: { step: { uses: name } },
        })),
    ]),
    [
      "Resources",
      resources.map(({ name, description }) => ({
        name,
        about: description,
        icon: (
          <ThemeIcon component="span" variant="light" color="cyan" size={24} radius="xl">
            <IconDatabase size={15} />
          </ThemeIcon>
        ),
        item: { resource: name },
      })),
    ],
  ];
  const wanted = search.trim().toLowerCase();
  const sections = all
    .map(([title, entries]) => ({
      title,
      entries: entries.filter(({ name, about }) => `${name} ${about}`.toLowerCase().includes(wanted)),
    }))
    .filter(({ entries }) => entries.length);

  function addBestMatch() {
    const found = sections.flatMap(({ entries }) => entries);
    const best =
      found.find(({ name }) => name === wanted) ?? found.find(({ name }) => name.startsWith(wanted)) ?? found[0];
    if (!wanted || !best) return;
    actions.append(best.item);
    setSearch("");
  }

  return (
    <section className="lab-palette" aria-label="Palette">
      <TextInput
        ref={field}
        m="xs"
        size="xs"
        type="search"
        aria-label="Search the palette"
        placeholder="Search  /"
        leftSection={<IconSearch size={14} />}
        value={search}
        onChange={(event) => setSearch(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && addBestMatch()}
      />
      <div className="lab-palette-list">
        {isComplete &&
          sections.map(({ title, entries }) => (
            <div key={title}>
              <Text size="xs" c="dimmed" fw={600} tt="uppercase" px={6} mt="xs" mb={2}>
                {title}
              </Text>
              {entries.map((entry) => (
                <PaletteEntry key={entry.name} {...entry} />
              ))}
            </div>
          ))}
        {isComplete && !sections.length && wanted && (
          <Text size="sm" c="dimmed" p="xs">
            Nothing matches.
          </Text>
        )}
      </div>
      {isAdmin && (
        <Button
          variant="default"
          size="xs"
          m="xs"
          flex="none"
          leftSection={<IconPlus size={14} />}
          onClick={() => actions.setResourceDialog({})}
        >
          New resource
        </Button>
      )}
      {deleting && (
        <FormDialog
          title={`Delete the preset ${deleting}?`}
          verb="Delete"
          danger
          onClose={() => setDeleting(undefined)}
          action={() =>
            ask(
              api.DELETE("/api/v1/definitions/{kind}/{name}", { params: { path: { kind: "preset", name: deleting } } }),
            )
          }
        >
          <Text size="sm">Steps that were made from it stay as they are.</Text>
        </FormDialog>
      )}
    </section>
  );
}

function PaletteEntry({ name, about, icon, item, onDelete }: Entry) {
  const { actions } = useLab();
  return (
    <div className="lab-palette-entry">
      <Tooltip label={about.replaceAll("`", "")} disabled={!about} position="right" openDelay={500} multiline maw={280}>
        <UnstyledButton
          draggable
          onDragStart={(event) => event.dataTransfer.setData(DRAGGED, JSON.stringify(item))}
          onClick={() => actions.append(item)}
        >
          {icon}
          <Text span size="sm" truncate>
            {name}
          </Text>
        </UnstyledButton>
      </Tooltip>
      {onDelete && <CloseButton size="sm" aria-label={`Delete the preset ${name}`} onClick={onDelete} />}
    </div>
  );
}
