"""The stored workflows' triggers and the alerts, indexed by what they listen to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from towpath.definitions.alert import Alert
from towpath.definitions.document import Document
from towpath.definitions.triggers import Trigger, Window
from towpath.definitions.workflow import Workflow
from towpath.planning.plan import Plan
from towpath.store import Store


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


class Registry:
    def __init__(self, store: Store, library: Library) -> None:
        self._store, self._library = store, library
        self._revision = -1
        self.workflows: dict[str, Armed] = {}
        self.paused: dict[str, str] = {}
        self.alerts: list[Alert] = []
        self._listeners: dict[tuple[str, str], list[tuple[Armed, Trigger]]] = {}

    def listeners(self, source: str, subject: str) -> list[tuple[Armed, Trigger]]:
        return self._listeners.get((source, subject), [])

    def subjects(self, source: str) -> list[str]:
        return [subject for kind, subject in self._listeners if kind == source]

    def forget(self) -> None:
        self._revision, self.workflows = -1, {}

    def refresh(self) -> None:
        """After any change, `workflows` is a new object."""
        if (revision := self._store.definitions.revision()) == self._revision:
            return
        self._library.refresh()
        known, versions = self.workflows, self._store.definitions.current_versions("workflow")
        self.workflows = {
            name: known[name] if name in known and known[name].version == version else self._arm(name, version)
            for name, version in versions.items()
        }
        self._listeners = defaultdict(list)
        for armed in self.workflows.values():
            for trigger in armed.triggers:
                self._listeners[trigger.source, trigger.subject].append((armed, trigger))
        found = (self._library.find("alert", name) for name in self._library.names("alert"))
        self.alerts = [each.model for each in found if each and isinstance(each.model, Alert)]
        self.paused, self._revision = self._store.triggers.paused(), revision

    def _arm(self, name: str, version: int) -> Armed:
        document = self._library.find("workflow", name)
        assert document
        workflow = document.model
        assert isinstance(workflow, Workflow)
        uses = {step.uses for step in workflow.steps}
        ends = "input" in uses, "collect" in uses
        return Armed(name, version, workflow.triggers, workflow.suspend, workflow.expect_every, *ends)
