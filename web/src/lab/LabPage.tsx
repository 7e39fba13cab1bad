import { Button } from "@mantine/core";
import { useCallback, useEffect, useState } from "react";
import { Link, useLocation, useNavigate, useParams } from "react-router";
import { lockedBy } from "../api/client";
import { useCan } from "../api/session";
import { Unlock } from "../encryption/Unlock";
import { Page } from "../ui/Page";
import { Empty, Loading } from "../ui/states";
import { Editor } from "./Editor";
import { type Kind, newSubject, openSubject, type Subject } from "./subject";

export const WorkflowPage = () => <LabPage kind="workflow" />;
export const TemplatePage = () => <LabPage kind="template" />;

function LabPage({ kind }: { kind: Kind }) {
  const { name = "" } = useParams();
  const { pathname, search, key } = useLocation();
  const navigate = useNavigate();
  const mayCreate = useCan("designer");
  // After a first save the address changes, and the editor goes on.
  const [moved, setMoved] = useState<{ to: string; editor: string }>();
  const isNew = !name;
  const editor = moved?.to === pathname ? moved.editor : isNew ? key : pathname;
  if (isNew && !mayCreate) return <Refusal kind={kind} reason="Creating a workflow needs the role designer." />;
  return (
    <Opening
      key={editor}
      kind={kind}
      open={() => (isNew ? newSubject(new URLSearchParams(search).get("template")) : openSubject(kind, name))}
      onCreated={(to) => {
        setMoved({ to, editor });
        navigate(to, { replace: true });
      }}
    />
  );
}

type Props = { kind: Kind; open: () => Promise<Subject>; onCreated: (path: string) => void };

/** Loads once, and not as a query: a refresh in the background must never replace a draft. */
function Opening({ kind, onCreated, ...props }: Props) {
  const [open] = useState(() => props.open);
  const [opened, setOpened] = useState<Subject | Error>();
  const load = useCallback(() => void open().then(setOpened, setOpened), [open]);
  useEffect(load, [load]);
  const locked = lockedBy(opened);
  if (locked.length > 0)
    return (
      <Page title="Lab">
        <Unlock key={`${locked}`} locked={locked} reason={`This ${kind} opens with a password.`} onUnlocked={load} />
      </Page>
    );
  if (opened instanceof Error) return <Refusal kind={kind} reason={opened.message} />;
  return opened ? <Editor opened={opened} onCreated={onCreated} /> : <Loading />;
}

function Refusal({ kind, reason }: { kind: Kind; reason: string }) {
  return (
    <Page title="Lab">
      <Empty
        title={`This ${kind} cannot be opened`}
        action={
          <Button component={Link} to={`/${kind}s`}>
            All {kind}s
          </Button>
        }
      >
        {reason}
      </Empty>
    </Page>
  );
}
