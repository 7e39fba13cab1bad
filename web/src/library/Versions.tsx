import { Badge, Button, Group, Paper, Stack, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { useCan } from "../api/session";
import { FormDialog } from "../ui/FormDialog";
import { When } from "../ui/format";
import { Loaded } from "../ui/states";
import { Diff } from "./Diff";
import { DESIGNED_KINDS, listQuery, type Named, useMayChangeOwned } from "./definitions";
import { showNote } from "./showNote";

const PAGE = 20;

function useMayRollBack({ kind, name }: Named): boolean {
  const owned = ["template", "preset"].includes(kind);
  const listed = useQuery({ ...listQuery(kind), enabled: owned || kind === "workflow" });
  const mayChange = useMayChangeOwned();
  const byRole = useCan(DESIGNED_KINDS.includes(kind) ? "designer" : "admin");
  const own = listed.data?.find((each) => each.name === name);
  return owned ? mayChange(own?.owner) : byRole && !own?.generated_from;
}

/** A definition's history: what each version changed, and a way back to it. */
export function Versions({ kind, name, onRolledBack }: Named & { onRolledBack?: () => void }) {
  const path = { kind, name };
  const mayRollBack = useMayRollBack(path);
  const [opened, setOpened] = useState<number>();
  const [target, setTarget] = useState<number>();
  const [limit, setLimit] = useState(PAGE);
  const history = useQuery({
    queryKey: ["library", "versions", kind, name],
    queryFn: () => ask(api.GET("/api/v1/definitions/{kind}/{name}/versions", { params: { path } })),
  });
  const current = history.data?.[0]?.version ?? 0;
  return (
    <Loaded query={history}>
      {(versions) => (
        <Stack gap="xs">
          {versions.slice(0, limit).map(({ version, author, message, created_at, deleted }) => (
            <Paper key={version} withBorder p="xs">
              <Group justify="space-between" gap="xs" mb={opened === version ? "xs" : 0}>
                <div>
                  <Group gap="xs">
                    <Text size="sm" fw={600}>
                      Version {version}
                    </Text>
                    {version === current && <Badge variant="default">current</Badge>}
                  </Group>
                  <Text size="xs" c="dimmed">
                    {author}, <When time={created_at} />
                    {message && ` · ${message}`}
                  </Text>
                </div>
                <Group gap="xs">
                  {version > 1 && (
                    <Button
                      size="compact-sm"
                      variant="subtle"
                      aria-label={`Changes in version ${version}`}
                      aria-expanded={opened === version}
                      onClick={() => setOpened(opened === version ? undefined : version)}
                    >
                      Changes
                    </Button>
                  )}
                  {mayRollBack && version !== current && !deleted && (
                    <Button
                      size="compact-sm"
                      variant="default"
                      aria-label={`Roll back to version ${version}`}
                      onClick={() => setTarget(version)}
                    >
                      Roll back
                    </Button>
                  )}
                </Group>
              </Group>
              {opened === version && <VersionDiff {...path} from={version - 1} to={version} />}
            </Paper>
          ))}
          {versions.length > limit && (
            <Button variant="subtle" onClick={() => setLimit(limit + PAGE)}>
              Show older versions
            </Button>
          )}
          {target && (
            <FormDialog
              title={`Roll back to version ${target}?`}
              verb="Roll back"
              size="lg"
              action={() =>
                ask(
                  api.POST("/api/v1/definitions/{kind}/{name}/rollback", {
                    params: { path },
                    body: { version: target },
                  }),
                )
              }
              onClose={() => setTarget(undefined)}
              onDone={(change) => {
                showNote(change);
                setTarget(undefined);
                onRolledBack?.();
              }}
            >
              <Text size="sm">This makes a new version with these changes, which takes effect at once.</Text>
              <VersionDiff {...path} from={current} to={target} />
            </FormDialog>
          )}
        </Stack>
      )}
    </Loaded>
  );
}

function VersionDiff({ kind, name, from, to }: Named & { from: number; to: number }) {
  const params = { path: { kind, name }, query: { old: from, new: to } };
  const diff = useQuery({
    queryKey: ["library", "diff", params],
    queryFn: () => ask(api.GET("/api/v1/definitions/{kind}/{name}/diff", { params })),
  });
  return <Loaded query={diff}>{(text) => <Diff text={text} />}</Loaded>;
}
