import { NativeSelect, SegmentedControl, Select, Text } from "@mantine/core";
import { skipToken, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useNavigate } from "react-router";
import { api, ask } from "../../api/client";
import { listQuery } from "../../library/definitions";
import { type Answer, defaultAnswer, ParamField } from "../../monitor/ParamField";
import { FormDialog } from "../../ui/FormDialog";
import { ErrorNote } from "../../ui/states";
import { transferAt } from "../address";

const FORMATS = [
  "csv",
  "tsv",
  "json",
  "jsonl",
  "parquet",
  "arrow",
  "xlsx",
  { value: "", label: "As the provider has it" },
];
const [AS_FILE, TO_WORKFLOW] = ["Keep it as a file", "Feed a workflow"];

export function ConsumeDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const navigate = useNavigate();
  const [use, setUse] = useState<string>(AS_FILE);
  const [format, setFormat] = useState("csv");
  const [workflow, setWorkflow] = useState<string | null>(null);
  const [params, setParams] = useState<Record<string, Answer>>({});
  const workflows = useQuery(listQuery("workflow"));
  const takes = useQuery({
    queryKey: ["monitor", "interface", workflow],
    queryFn: workflow ? () => ask(api.POST("/api/v1/interfaces", { body: { workflow } })) : skipToken,
    gcTime: 0,
  });
  const given = Object.fromEntries(Object.entries(params).filter(([, answer]) => answer));
  const body = use === AS_FILE ? { format: format || null } : { workflow, params: given };
  return (
    <FormDialog
      title={`Consume ${name}`}
      verb="Order the data"
      disabled={use === TO_WORKFLOW && !workflow}
      onClose={onClose}
      action={() => ask(api.POST("/api/v1/contracts/{name}/transfers", { params: { path: { name } }, body }))}
      onDone={({ id }) => navigate(transferAt(id))}
    >
      <SegmentedControl
        aria-label="What to do with the result"
        fullWidth
        data={[AS_FILE, TO_WORKFLOW]}
        value={use}
        onChange={setUse}
      />
      {use === AS_FILE ? (
        <NativeSelect
          label="Format"
          data={FORMATS}
          value={format}
          onChange={(event) => setFormat(event.target.value)}
        />
      ) : (
        <>
          <Select
            label="Workflow"
            description="Its one input step takes the result."
            searchable
            nothingFoundMessage="No such workflow"
            data={workflows.data?.map((each) => each.name)}
            value={workflow}
            onChange={(next) => {
              setWorkflow(next);
              setParams({});
            }}
          />
          <ErrorNote error={workflows.error ?? takes.error} />
          {Object.entries(takes.data?.params ?? {})
            .filter(([, { type }]) => type !== "file")
            .map(([key, param]) => (
              <ParamField
                key={key}
                name={key}
                param={param}
                error={undefined}
                value={params[key] ?? defaultAnswer(param)}
                onChange={(answer) => setParams({ ...params, [key]: answer })}
              />
            ))}
        </>
      )}
      <Text size="sm" c="dimmed">
        Each order counts as one use of the contract.
      </Text>
    </FormDialog>
  );
}
