"""Definitions on their way in: parsed, permitted, their code described, and checked against each other."""

import asyncio
import os
from itertools import repeat, takewhile

from towpath.definitions import yaml_edit, yaml_text
from towpath.definitions.document import Document
from towpath.definitions.kinds import OWNED_KINDS, Preset, Template
from towpath.definitions.modules import with_imports
from towpath.definitions.service import PYTHON_REFERENCE
from towpath.definitions.spec import ServiceSpec
from towpath.definitions.testing import is_test
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem, suggest
from towpath.jobs import Outcome
from towpath.node.describing import describe, describe_packages
from towpath.node.operation import Call
from towpath.node.regeneration import Regeneration, is_stored_as, refuse_if_generated
from towpath.planning.catalog import Key, Overlay, builtin_services
from towpath.planning.generators import SOURCE_KINDS
from towpath.planning.plan import Plan
from towpath.planning.planner import Planner
from towpath.planning.services import code_of
from towpath.views.access import Role
from towpath.views.definitions import Source
from towpath.views.runs import Target

_PLANNED_KINDS = ("workflow", "resource", "service", "format", "pool")


class Drafts:
    """Collects mistakes until `check`, so that all are reported together."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._problems: list[Problem] = []
        self._described: dict[tuple[str, str], Outcome] = {}
        self.documents: dict[tuple[str, str], Document] = {}
        self.texts: dict[tuple[str, str], str] = {}
        """How each was written. Empty for one that came as data."""
        self.verbatim: set[Document] = set()
        """Those that were read from just that text, so that it need not be read again to compare."""
        self.deleted: list[Key] = []
        """What the same transaction has removed from the store."""
        self.generated: Regeneration
        """Set by `check`."""

    async def add_sources(self, sources: list[Source]) -> None:
        for source in sources:
            base = self.base_of(source)
            try:
                loaded = yaml_text.load(source.text, source.file)
            except Invalid as error:
                self._problems += error.problems
                continue
            if not loaded:
                self._problems.append(Problem("It holds no definition.", file=source.file))
            texts = yaml_edit.split(source.text)
            for (data, lines), text in zip(loaded, texts if len(texts) == len(loaded) else repeat(""), strict=False):
                if is_test(data):
                    continue
                document = Document(data, base, source.file, lines)
                document.follows_data_root = source.base is None
                await self.add(document, source.code, text)
                if text == source.text:
                    self.verbatim.add(document)
            await asyncio.sleep(0)  # A folder may have thousands of files, and a server has other work.
        if entities := [each for (kind, _), each in self.documents.items() if kind == "entity"]:
            from towpath.planning.warehouse.tables import parse_ahead

            await parse_ahead(entities, Overlay(self.documents.values(), self._call.node.library))

    def base_of(self, source: Source) -> str:
        if source.base is not None:
            self._call.actor.require(Role.ADMIN, "Choosing a definition's folder")
            if not os.path.isabs(source.base) or "\0" in source.base:
                raise Invalid("`base` must be an absolute path.")
        return source.base or self._call.node.library.data_root

    async def add(self, document: Document, code: dict[str, str], text: str = "") -> None:
        try:
            key = document.kind, document.name
        except Invalid as error:
            self._problems += error.problems
            return
        require_authorship(self._call, document)
        if key[0] == "workflow" and (source := document.data.get("generated_from")) is not None:
            refuse_if_generated(self._call, *key)
            why = f"Change {source} instead. For a copy that is yours to edit, leave this out."
            raise Invalid(document.problem(("generated_from",), why))
        self.texts[key] = text
        if not self._call.actor.has(Role.ADMIN):
            document.root, document.author = self._call.node.library.data_root, self._call.actor.name
        if (other := self.documents.setdefault(key, document)) is not document:
            first = other.problem((), "")
            where = f" in {first.file}, line {first.line}" if first.file else ""
            self._problems.append(document.problem(("name",), f"The {key[0]} '{key[1]}' is defined already{where}."))
        if key[0] == "entity" and (stored := self._call.node.library.find(*key)) and stored.data == document.data:
            document.tables = dict(stored.tables)
        for file in {reference.rpartition(":")[0] for _, reference in document.python_references()}:
            document.code |= sorted(with_imports(file, code.get).items())
        for location, reference in document.python_references():
            file, _, function = reference.rpartition(":")
            if file not in code:
                self._problems.append(document.problem(location, f"There is no file {file} beside this definition."))
            elif reference not in document.specs:
                outcome = await self._describe(document, file, function)
                if outcome.error:
                    self._problems.append(document.problem(location, outcome.error))
                else:
                    document.specs[reference] = ServiceSpec(**outcome.value)
        if undefined := self._undefined_services(document):
            await describe_packages(self._call.node, undefined)

    async def _describe(self, document: Document, file: str, function: str) -> Outcome:
        code = code_of(document, file)
        if (code.digest, function) not in self._described:
            self._described[code.digest, function] = await describe(self._call.node, code, function, file)
        return self._described[code.digest, function]

    def _undefined_services(self, document: Document) -> dict[str, Location]:
        """Those that only a package could bring."""
        return {
            name: at
            for name, at in document.services().items()
            if not (name in builtin_services() or name in document.specs or PYTHON_REFERENCE.fullmatch(name))
            and not (("service", name) in self.documents or self._call.node.library.find("service", name))
        }

    def _pin_packages(self, document: Document) -> list[Problem]:
        """A package's spec is stored with the version, so that planning never needs a worker."""
        library, problems = self._call.node.library, []
        for name, at in self._undefined_services(document).items():
            if name in library.package_specs:
                document.specs[name] = library.package_specs[name]
            elif name in library.broken_packages:
                package, reason = library.broken_packages[name]
                problems.append(document.problem(at, f"The service '{name}' of {package} is unusable. {reason}"))
        return problems

    def check(self, *, saving: bool = False) -> tuple[Planner, dict[tuple[str, str], set[tuple[str, str]]]]:
        """Raise all mistakes, or return a planner that knows the drafts, and what each draft refers to."""
        self._call.node.library.refresh()
        problems = list(self._problems)
        if problems and any(kind in SOURCE_KINDS for kind, _ in self.documents):
            raise self._in_order(problems)  # With a source unread, references to it would all be reported too.
        try:
            self.generated = Regeneration(self._call, self.documents, self.deleted)
        except Invalid as error:
            raise self._in_order(problems + error.problems) from None
        for (_, name), workflow in () if saving else self.generated.changed.items():
            # Only a stored workflow is known to come from them, so a run of this one would not be encrypted.
            if self._call.node.store.locks.guards(*(f"{part.kind}/{part.name}" for part in workflow.parts)):
                raise Invalid(f"This changes the workflow '{name}', which has encrypted parts. Apply it first.")
        if saving and not problems:
            # What is unchanged has been planned before. Mistakes are sought again, since only drafts know their lines.
            catalog = Overlay(unchanged := self._unchanged(), self.generated.catalog)
            try:
                return self._check_each(Planner(catalog, self._call.node.library.compiled), unchanged, [])
            except Invalid:
                if not unchanged:
                    raise
        return self._check_each(Planner(self.generated.catalog), [], problems)

    def _unchanged(self) -> list[Document]:
        """The stored definitions that can stand in for their drafts in a plan."""
        library, locks = self._call.node.library, self._call.node.store.locks
        keys = (key for key in self.documents if key[0] in _PLANNED_KINDS and not locks.withheld(*key))
        return [stored for key in keys if (stored := library.find(*key)) and is_stored_as(self.documents[key], stored)]

    def _check_each(
        self, planner: Planner, stand_ins: list[Document], problems: list[Problem]
    ) -> tuple[Planner, dict[Key, set[Key]]]:
        uses, stored = {}, {(each.kind, each.name): each for each in stand_ins}
        for key, document in (self.generated.changed | self.documents | stored).items():
            if key not in stored and (broken := self._pin_packages(document)):
                problems += broken
                continue
            try:
                uses[key] = planner.check(document) | self.generated.uses.get(key, set())
            except Invalid as error:
                problems += error.problems
        if problems:
            raise self._in_order(problems)
        return planner, uses

    def _in_order(self, problems: list[Problem]) -> Invalid:
        problems = [*(each for document in self.documents.values() for each in document.problems), *problems]
        return Invalid(*sorted(dict.fromkeys(problems), key=lambda each: (each.file, each.line or 0)))


def owner_of(call: Call, kind: str, name: str) -> str | None:
    """Who created it, since it was last deleted."""
    history = call.node.store.definitions.history(kind, name) if kind in OWNED_KINDS else []
    authors = [each.author for each in takewhile(lambda version: version.content, history)]
    return authors[-1] if authors else None


def require_authorship(call: Call, document: Document) -> None:
    if isinstance(document.model, Template | Preset):
        if (owner := owner_of(call, document.kind, document.name)) not in (None, call.actor.name):
            call.actor.require(Role.ADMIN, f"The {document.kind} '{document.name}' belongs to {owner}. Changing it")
        if any(map(PYTHON_REFERENCE.fullmatch, document.model.services)):
            call.actor.require(Role.ADMIN, f"A {document.kind} that names a Python file")
    elif document.kind != "workflow" and document.kind not in SOURCE_KINDS:
        call.actor.require(Role.ADMIN, f"Changing a {document.kind}")
    if any(document.python_references()):
        call.actor.require(Role.ADMIN, "A workflow that names a Python file")
    call.actor.require(Role.DESIGNER, f"Changing a {document.kind}")


async def plan_target(call: Call, target: Target) -> Plan:
    """A resource's name stands for a workflow that only reads it."""
    library, name = call.node.library, target.workflow or ""
    if not target.sources:
        library.refresh()
        if library.find("resource", name) and not library.find("workflow", name):
            reader = {"kind": "workflow", "name": name, "steps": [{"uses": "read", "with": {"resource": name}}]}
            return Planner(library).plan(Document(reader, library.data_root))
        return call.node.store.runs.plan(library.plan_id(name))
    drafts = Drafts(call)
    await drafts.add_sources(target.sources)
    planner, uses = drafts.check()
    workflows = {name: document for (kind, name), document in drafts.documents.items() if kind == "workflow"}
    files = {name: document.file for name, document in workflows.items()}
    for (_, name), generated in drafts.generated.workflows.items():
        if generated.source.file and name not in workflows:
            workflows[name], files[name] = generated, generated.source.file
    first = target.sources[0].file
    if target.workflow:
        if target.workflow not in workflows:
            hint = suggest(target.workflow, workflows, noun="workflows")
            raise Invalid(Problem(f"There is no workflow '{target.workflow}'.{hint}", file=first))
        return planner.plan(workflows[target.workflow])
    called = set().union(*uses.values())
    mains = [name for name, file in files.items() if file == first and ("workflow", name) not in called]
    if len(mains) > 1 and (stem := os.path.splitext(os.path.basename(first))[0]) in mains:
        mains = [stem]
    if len(mains) != 1:
        several = f"It holds the workflows {', '.join(mains)}. Choose one with --workflow."
        raise Invalid(Problem(several if mains else "It holds no workflow.", file=first))
    return planner.plan(workflows[mains[0]])
