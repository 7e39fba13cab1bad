import { Alert, Button, Group, PasswordInput, Stack } from "@mantine/core";
import { IconLock } from "@tabler/icons-react";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { api, ask } from "../api/client";
import { keepTicket } from "../api/tickets";

type Props = { locked: string[]; reason?: string; onUnlocked?: () => void };

/** Asks for each `kind/name`'s password. It is no form, since it also appears inside dialogs that are. */
export function Unlock({ locked, reason, onUnlocked }: Props) {
  const [done, setDone] = useState<string[]>([]);
  const open = locked.filter((subject) => !done.includes(subject));
  if (open.length === 0) return <Alert color="teal" title="Unlocked" />;
  return (
    <Alert color="gray" icon={<IconLock />} title="Encrypted" maw={560}>
      <Stack gap="xs">
        {reason}
        {open.map((subject) => (
          <PasswordOf
            key={subject}
            subject={subject}
            onUnlocked={() => {
              setDone((all) => [...all, subject]);
              if (open.length === 1) onUnlocked?.();
            }}
          />
        ))}
      </Stack>
    </Alert>
  );
}

function PasswordOf({ subject, onUnlocked }: { subject: string; onUnlocked: () => void }) {
  const [kind = "", name = ""] = subject.split("/");
  const [password, setPassword] = useState("");
  const queries = useQueryClient();
  const unlock = useMutation({
    mutationFn: async () => {
      const request = { params: { path: { kind, name } }, body: { password } };
      keepTicket(subject, (await ask(api.POST("/api/v1/definitions/{kind}/{name}/unlock", request))).ticket);
      // Also those that never go stale, and so are not refreshed after a change.
      void queries.resetQueries({ predicate: ({ state }) => state.status === "error" });
    },
    meta: { inline: true },
    gcTime: 0,
    onSuccess: onUnlocked,
  });
  return (
    <Group align="flex-start" gap="xs" wrap="nowrap">
      <PasswordInput
        flex={1}
        label={`Password of the ${kind} ${name}`}
        autoComplete="off"
        value={password}
        error={unlock.error?.message}
        onChange={(event) => setPassword(event.currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          if (password) unlock.mutate();
        }}
      />
      <Button mt={22} disabled={!password} loading={unlock.isPending} onClick={() => unlock.mutate()}>
        Unlock
      </Button>
    </Group>
  );
}
