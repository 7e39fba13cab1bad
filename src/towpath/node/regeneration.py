"""What a change to definitions does to the generated workflows."""

from collections.abc import Iterable
from dataclasses import dataclass

from towpath.definitions.document import Document
from towpath.errors import Conflict, Invalid, Locked, Problem
from towpath.node.operation import Call
from towpath.planning.catalog import Catalog, Key, Overlay
from towpath.planning.generators import GENERATORS, GeneratedWorkflow, Generation, Generator
from towpath.store.locks import Guards, Locks


class Regeneration:
    """Runs the generators that a change concerns. It stores nothing.

    They read encrypted definitions too. A password is needed only if the change alters what comes of one.
    """

    def __init__(self, call: Call, drafts: dict[Key, Document], deleted: Iterable[Key] = ()) -> None:
        self._library, self._store, self._drafts = call.node.library, call.node.store, drafts
        self.catalog = Overlay(drafts.values(), self._library)
        """As it would be after the change."""
        self.workflows: dict[Key, GeneratedWorkflow] = {}
        """All that those generators gave."""
        self.changed: dict[Key, GeneratedWorkflow] = {}
        self.removed: dict[Key, Key] = {}
        """With the source that each had."""
        self.uses: dict[Key, set[Key]] = {}
        self.notes: dict[Key, list[str]] = {}
        self._replaceable: set[Key] = set()
        touched = [*drafts, *deleted]
        for generator in GENERATORS:
            if self._concerns(generator, [*touched, *self.changed, *self.removed]):
                self._run(generator)
        self._refuse_clashes()
        locks = self._store.locks
        locks.require(locks.guards(*map("/".join, self.removed)))
        self.workflows = {k: each for k, each in self.workflows.items() if locks.admits(self._guards(each))}
        self.notes = {key: notes for key, notes in self.notes.items() if not locks.withheld(*key)}

    def _guards(self, workflow: GeneratedWorkflow) -> Guards:
        return self._store.locks.guards(*(f"{each.kind}/{each.name}" for each in (workflow, *workflow.parts)))

    def _concerns(self, generator: Generator, keys: list[Key]) -> bool:
        if any(kind in generator.kinds for kind, _ in keys):
            return True
        return any(map(self._store.definitions.has_any, generator.kinds)) and any(
            kind in generator.kinds for key in keys for kind, _ in self._store.definitions.dependants(*key)
        )

    def _generate(self, generator: Generator) -> Generation:
        locks = self._store.locks
        with locks.blindly() as locked:
            try:
                return generator.generate(self.catalog)
            except Invalid as error:
                refusal = error
        if not locked:
            raise refusal
        try:
            generator.generate(_Readable(self.catalog, locks))
        except Invalid as error:  # What is wrong without the encrypted ones too tells nothing of them.
            if told := [problem for problem in error.problems if problem in refusal.problems]:
                raise Invalid(*told) from None
        raise Locked(locked, f"This change does not fit what is encrypted. {Locked(locked)}")

    def _is_stored(self, workflow: GeneratedWorkflow) -> bool:
        with self._store.locks.as_node():
            return is_stored_as(workflow, self._library.find(workflow.kind, workflow.name))

    def _run(self, generator: Generator) -> None:
        sources = self._store.generated.sources().items()
        former = {("workflow", name): source for name, source in sources if source[0] in generator.kinds}
        generation = self._generate(generator)
        problems = []
        for workflow in generation.workflows:
            key = workflow.kind, workflow.name
            if (other := self.workflows.setdefault(key, workflow)) is not workflow:
                problems.append(_clash(workflow, f"The {other.source.kind} '{other.source.name}' generates one too"))
            elif not self._is_stored(workflow):
                self._store.locks.require(self._guards(workflow))
                self.changed[key] = workflow
                self.catalog.put(workflow)
            self.removed.pop(key, None)
        if problems:
            raise Invalid(*problems)
        for key in sorted(former.keys() - self.workflows.keys()):
            self.removed[key] = former[key]
            self.catalog.hide(key)
        self.uses |= generation.uses
        self.notes |= generation.notes
        self._replaceable |= former.keys()

    def _refuse_clashes(self) -> None:
        problems = []
        for key, workflow in self.workflows.items():
            if key in self._drafts and not self._library.find(*key):
                problems.append(_clash(workflow, "Another is being applied"))
            elif key not in self._replaceable and self._library.find(*key):
                source = self._store.generated.source_of(key[1])
                problems.append(
                    _clash(
                        workflow, f"The {source[0]} '{source[1]}' generates one too" if source else "Another is stored"
                    )
                )
        if problems:
            raise Invalid(*problems)


@dataclass
class _Readable:
    """A catalog without what the caller has not unlocked."""

    catalog: Catalog
    locks: Locks

    def find(self, kind: str, name: str) -> Document | None:
        return None if self.locks.withheld(kind, name) else self.catalog.find(kind, name)

    def names(self, kind: str) -> Iterable[str]:
        return self.catalog.names(kind)


def _clash(workflow: GeneratedWorkflow, reason: str) -> Problem:
    message = f"This generates a workflow named '{workflow.name}'. {reason}: rename one of the two."
    return workflow.problem(("name",), message)


def is_stored_as(new: Document, stored: Document | None) -> bool:
    def identity(document: Document) -> tuple[object, ...]:
        # As text: the order of keys can matter, and 1 is not true.
        designer = document.root and document.author
        return repr(document.data), document.base, document.follows_data_root, designer, document.code, document.specs

    return stored is not None and identity(new) == identity(stored)


def refuse_if_generated(call: Call, kind: str, name: str) -> None:
    if kind == "workflow" and (source := call.node.store.generated.source_of(name)):
        loads = ", or the entities whose loads it runs," if source[0] == "schedule" else ""
        instead = f"Change the {source[0]} '{source[1]}'{loads} instead."
        raise Conflict(f"The workflow '{name}' is generated, so it is read-only. {instead}")
