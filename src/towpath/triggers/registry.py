"""The stored workflows' triggers and the alerts, indexed by what they listen to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

from towpath.definitions.alert import Alert
from towpath.definitions.document import Document
from towpath.definitions.many import Instances
from towpath.definitions.triggers import Trigger, Window
from towpath.definitions.workflow import Param, Workflow
from towpath.errors import Invalid
from towpath.planning.plan import Plan
from towpath.store import Store
from towpath.triggers.watched import Watched


class Library(Protocol):
    def refresh(self) -> None: ...

    def find(self, kind: str, name: str) -> Document | None: ...

    def names(self, kind: str) -> Iterable[str]: ...

    def plan_id(self, workflow: str) -> str: ...

    def permitted_resources(self, plan: Plan, user: str | None, inherited: Iterable[str] = ()) -> list[str]: ...


@dataclass(frozen=True)
class Armed:
    """All that the server keeps in memory of a workflow that is not running."""

    name: str
    version: int
    triggers: list[Trigger]
    suspend: list[Window]
    expect_every: str | None
    takes_input: bool
    collects: bool
    params: dict[str, Param]
    members: frozenset[str]
    """Of a group: the workflows that it calls."""


class Registry:
    def __init__(self, store: Store, library: Library) -> None:
        self._store, self._library = store, library
        self._revision = -1
        self.workflows: dict[str, Armed] = {}
        self._as_written: dict[str, Armed] = {}
        self.paused: dict[str, str] = {}
        """By workflow, who has paused it or a group that it is in."""
        self._members: dict[str, set[str]] = {}
        self.alerts: list[Alert] = []
        self.watched: dict[str, Watched] = {}
        """By name, which is the subject of the `change` triggers that watch it."""
        self._listeners: dict[tuple[str, str], list[tuple[Armed, Trigger]]] = {}

    def listeners(self, source: str, subject: str) -> list[tuple[Armed, Trigger]]:
        return self._listeners.get((source, subject), [])

    def subjects(self, source: str) -> list[str]:
        return [subject for kind, subject in self._listeners if kind == source]

    def forget(self) -> None:
        self._revision, self.workflows, self._as_written = -1, {}, {}

    def refresh(self) -> None:
        """After any change, `workflows` is a new object."""
        if (revision := self._store.definitions.revision()) == self._revision:
            return
        with self._store.locks.as_node():
            self._reload(revision)

    def _reload(self, revision: int) -> None:
        self._library.refresh()
        known, versions = self._as_written, self._store.definitions.current_versions("workflow")
        self._as_written = {
            name: known[name] if name in known and known[name].version == version else self._arm(name, version)
            for name, version in versions.items()
        }
        self._pass_on_to_members()
        self._listeners, self.watched = defaultdict(list), {}
        for armed in self.workflows.values():
            for trigger in armed.triggers:
                if watched := self.watched_by(armed, trigger):
                    self.watched[watched.name] = watched
                    self._listeners["change", watched.name].append((armed, trigger))
                elif not (trigger.change or trigger.cron or trigger.at):  # The clock keeps its own list.
                    self._listeners[trigger.source, trigger.subject].append((armed, trigger))
        found = (self._library.find("alert", name) for name in self._library.names("alert"))
        self.alerts = [self._with_members(each.model) for each in found if each and isinstance(each.model, Alert)]
        self._revision = revision

    def members_of(self, workflow: str) -> set[str]:
        """However deep."""
        return self._members.get(workflow, set())

    def _pass_on_to_members(self) -> None:
        """A group's pause and windows hold for its members' own triggers too."""
        written, paused = self._as_written, self._store.triggers.paused()
        self.workflows, self.paused, self._members = dict(written), dict(paused), {}
        for head, new, suspend in self._groups_and_tables():
            members = set[str]()
            while new := (new & written.keys()) - members:
                members |= new
                new = set().union(*(written[name].members for name in new))
            self._members[head] = members
            for armed in (self.workflows[name] for name in members if suspend):
                self.workflows[armed.name] = replace(armed, suspend=[*armed.suspend, *suspend])
            if head in paused:
                self.paused = dict.fromkeys(members, paused[head]) | self.paused

    def _groups_and_tables(self) -> Iterator[tuple[str, set[str], list[Window]]]:
        """Not every table has a workflow of its own to speak for it."""
        yield from ((each.name, set(each.members), each.suspend) for each in self._as_written.values() if each.members)
        for name in self._library.names("instances"):
            if (document := self._library.find("instances", name)) and isinstance(table := document.model, Instances):
                yield name, set(map(table.instance, table.rows)), table.suspend

    def _with_members(self, alert: Alert) -> Alert:
        members = (member for name in alert.workflows for member in self.members_of(name))
        return alert.model_copy(update={"workflows": [*alert.workflows, *members]})

    def watched_by(self, armed: Armed, trigger: Trigger) -> Watched | None:
        if trigger.change and (resource := self._library.find("resource", trigger.change)):
            with suppress(Invalid):  # Only after a forced delete can the two disagree.
                return Watched.by(trigger, armed.params, resource)
        return None

    def _arm(self, name: str, version: int) -> Armed:
        document = self._library.find("workflow", name)
        assert document
        workflow = document.model
        assert isinstance(workflow, Workflow)
        uses = {step.uses for step in workflow.steps}
        ends = "input" in uses, "collect" in uses
        is_group = workflow.generated_from == f"group/{name}"
        members = frozenset(step.settings["name"] for step in workflow.steps if is_group)
        return Armed(
            name, version, workflow.triggers, workflow.suspend, workflow.expect_every, *ends, workflow.params, members
        )
