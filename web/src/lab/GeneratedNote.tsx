import { Alert } from "@mantine/core";
import { IconWand } from "@tabler/icons-react";
import { addressOf } from "../library/definitions";
import { TextLink } from "../ui/links";

/** `source` is a kind and a name, with a slash between them. */
export function GeneratedNote({ source }: { source: string }) {
  const [kind = "", name = ""] = source.split("/");
  return (
    <Alert role="note" icon={<IconWand size={18} />} py="xs" radius={0} flex="none">
      This workflow is generated, so it is read-only. Change the {kind}{" "}
      <TextLink to={addressOf({ kind, name })}>{name}</TextLink>
      {kind === "schedule" && (
        <>
          , or the <TextLink to={`/entities?q=${encodeURIComponent(name)}`}>entities whose loads it runs</TextLink>,
        </>
      )}{" "}
      instead.
    </Alert>
  );
}
