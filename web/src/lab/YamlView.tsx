import { Alert, Button, Group, Text } from "@mantine/core";
import { useRef } from "react";
import { ApiError } from "../api/client";
import { useLab } from "./context";
import type { Yaml } from "./useYaml";

const COMMENT_OR_ANCHOR = /(^|\s)(#|&\w)/m;

export function YamlView({ yaml }: { yaml: Yaml }) {
  const { readOnly, draft } = useLab();
  const gutter = useRef<HTMLPreElement>(null);
  const line = yaml.error instanceof ApiError ? yaml.error.problems[0]?.line : undefined;
  const notes = [
    ...(draft.typed && COMMENT_OR_ANCHOR.test(draft.typed)
      ? [
          "Comments, anchors and layout stay here until you edit elsewhere or leave. They are not saved: a step's description is.",
        ]
      : []),
    ...yaml.notes,
  ];
  return (
    <div className="lab-yaml">
      <div className="lab-yaml-text">
        <pre ref={gutter} aria-hidden>
          {yaml.text
            .split("\n")
            .map((_, index) => index + 1)
            .join("\n")}
        </pre>
        <textarea
          aria-label="YAML"
          spellCheck={false}
          wrap="off"
          readOnly={readOnly || !yaml.current}
          value={yaml.text}
          onChange={(event) => yaml.type(event.target.value)}
          onScroll={(event) => gutter.current?.scrollTo(0, event.currentTarget.scrollTop)}
        />
      </div>
      {yaml.error && (
        <Alert color="red" radius={0} p="xs" flex="none">
          <Group wrap="nowrap" justify="space-between">
            <Text size="sm">
              {line && `Line ${line}: `}
              {yaml.error.message}
            </Text>
            {yaml.isUnread && (
              <Button variant="default" size="xs" flex="none" onClick={yaml.discard}>
                Back to the last valid text
              </Button>
            )}
          </Group>
        </Alert>
      )}
      {notes.length > 0 && (
        <Alert color="yellow" radius={0} p="xs" flex="none" role="note">
          {notes.join(" ")}
        </Alert>
      )}
    </div>
  );
}
