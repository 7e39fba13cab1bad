import { Alert, Button, Group, Text } from "@mantine/core";
import { useRef } from "react";
import { ApiError } from "../api/client";
import { useLab } from "./context";
import type { Yaml } from "./useYaml";

export function YamlView({ yaml }: { yaml: Yaml }) {
  const { readOnly } = useLab();
  const gutter = useRef<HTMLPreElement>(null);
  const line = yaml.error instanceof ApiError ? yaml.error.problems[0]?.line : undefined;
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
    </div>
  );
}
