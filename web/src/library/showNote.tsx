import { notifications } from "@mantine/notifications";
import type { Schemas } from "../api/client";
import { Prose } from "../ui/Prose";

const READING_MS = 12_000;

/** What the server says of a change that it has stored, such as that an offering will not follow it. */
export function showNote({ name, note }: Schemas["Change"]) {
  if (!note) return;
  const message = <Prose text={note} />;
  // On the right it would cover the buttons of forms, for as long as it takes to read.
  notifications.show({
    position: "bottom-left",
    id: note,
    role: "log",
    color: "yellow",
    title: `Saved ${name}`,
    message,
    autoClose: READING_MS,
  });
}
