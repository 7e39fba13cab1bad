"""The task workflows that come with Towpath, and how their steps reach the node."""

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.access.actor import TOWPATH
from towpath.definitions import yaml_edit, yaml_text
from towpath.definitions.document import Document
from towpath.definitions.workflow import Workflow
from towpath.engine.context import ActiveRun
from towpath.errors import NotFound, StepError, TowpathError
from towpath.jobs import Log, Outcome, RunStage
from towpath.spool import work_key
from towpath.store.definitions import Content, Version

if TYPE_CHECKING:
    from towpath.node.node import Node

TASKS_FILE = Path(__file__).with_name("tasks.yaml")
_SHIPPED = "Comes with Towpath"
_SERVICES = "towpath.services.upkeep:"
_DAY = 86400


def shipped_tasks() -> dict[str, Content]:
    text = TASKS_FILE.read_text()
    documents = zip(yaml_text.load(text, TASKS_FILE.name), yaml_edit.split(text), strict=True)
    return {data["name"]: Content(data, None, text=written) for (data, _), written in documents}


def is_as_shipped(version: Version) -> bool:
    return (version.author, version.message) == (TOWPATH.name, _SHIPPED)


def install_tasks(node: "Node") -> None:
    """Whatever a person has done to one, deleting it too, is the last word."""
    from towpath.triggers.schedule import cursor_keys

    store = node.store
    with store.locks.as_node(), store.atomic():
        for name, content in shipped_tasks().items():
            last = next(iter(store.definitions.history("workflow", name)), None)
            if last is None or (is_as_shipped(last) and last.content != content):
                store.definitions.add_version("workflow", name, content, author=TOWPATH.name, message=_SHIPPED)
                store.triggers.keep_cursors(name, cursor_keys(Workflow.model_validate(content.document)))
    node.definitions_changed()


async def finish_chores(node: "Node", run: ActiveRun, job: RunStage, outcome: Outcome) -> None:
    """Workers never open the store, so the job has only found that the step is to run."""
    step = job.steps[0]
    if not step.function.startswith(_SERVICES) or step.code or outcome.error:
        return
    if (report := outcome.steps[step.id]).status != "completed":
        return
    if job.dry_run:
        report.status, report.reason = "skipped", "A dry run leaves the node as it is."
        return
    from towpath.node.chores import do_chore

    since = time.time()
    try:
        report.attributes = dict(await do_chore(node, step.function.removeprefix(_SERVICES), step.settings, since))
    except OSError as error:
        raise StepError(f"{error.strerror}: {error.filename}.") from None
    report.seconds = time.time() - since
    run.log(Log(", ".join(f"{name}: {value:,}" for name, value in report.attributes.items()), step.id))


async def when_due(node: "Node") -> None:
    """Without a server no trigger fires, so once a day a command that ends does the chores."""
    marker = node.home.path / "last-upkeep"
    is_due = marker.exists() and abs(time.time() - marker.stat().st_mtime) > _DAY
    if is_due or not marker.exists():
        marker.touch()
    if is_due:
        await do_shipped_chores(node, time.time())


async def do_shipped_chores(node: "Node", now: float) -> None:
    """As the tasks stand, but for steps that need a run: users' own, and those with a `when` or a look-up."""
    from towpath.node.chores import do_chore

    for name, content in shipped_tasks().items():
        document = node.library.find("workflow", name)
        if not (document or node.store.definitions.history("workflow", name)):
            document = Document(content.document, "")
        if document is None or name in node.store.triggers.paused():
            continue
        with suppress(TowpathError):
            task = document.model
            assert isinstance(task, Workflow)
            for step in task.steps if task.triggers else ():
                is_plain = step.when in (None, "always") and "${" not in str(step.settings)
                if step.uses in ("clean_up", "maintain_store") and is_plain:
                    await do_chore(node, step.uses, step.settings, now)


def remove_finished_work(node: "Node") -> None:
    """A process that was killed just after a run completed has left that run's rows in the spool."""
    spool = node.spool

    def remove(lineages: list[str]) -> None:
        for lineage in (name for name in lineages if spool.place.is_s3 or spool.holds(work_key(name))):
            with suppress(NotFound):
                run = node.store.runs.get(lineage)
                while later := node.store.runs.with_unique_key(f"retry/{run.id}"):
                    run = later
                if run.status == "completed" and lineage not in node.store.batches.unfinished_lineages():
                    spool.eventually(spool.remove, work_key(lineage))

    spool.with_names("runs", remove)
