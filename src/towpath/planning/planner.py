"""Checking definitions against each other, and keeping the plans of workflows."""

from typing import NamedTuple

from towpath.definitions.alert import Alert
from towpath.definitions.document import Document
from towpath.definitions.format import Format
from towpath.definitions.kinds import Resource
from towpath.definitions.service import Service
from towpath.definitions.workflow import Workflow
from towpath.errors import Invalid, Problem
from towpath.planning.attributes import message_mistakes
from towpath.planning.calls import MAX_NESTING
from towpath.planning.catalog import Catalog, Key, missing
from towpath.planning.compilation import Compilation
from towpath.planning.plan import Plan
from towpath.planning.resources import resource_settings
from towpath.planning.services import defined_service
from towpath.planning.triggers import watched_by
from towpath.planning.wiring import Vertex


class Compiled(NamedTuple):
    """A plan, and all that it was made from."""

    plan: Plan
    document: Document
    answers: dict[Key, Document | None]
    called: dict[Document, Plan]


class Planner:
    """Remembers its plans, so it must not outlive a change to its catalog."""

    def __init__(self, catalog: Catalog, compiled: dict[str, Compiled] | None = None) -> None:
        """Planners may share `compiled`, which is by stored workflow, if nobody alters their plans."""
        self.catalog, self._compiled = catalog, {} if compiled is None else compiled
        self._plans: dict[Document, Plan] = {}
        self.under_way: list[str] = []

    def check(self, document: Document) -> set[tuple[str, str]]:
        """Raise its mistakes, or return the kind and name of each definition that it refers to."""
        model, problems = document.model, list(document.problems)
        if isinstance(model, Workflow):
            return {(kind, name) for kind, name, _ in self.plan(document).uses} | watched_by(model)
        if isinstance(model, Alert):
            problems += [document.problem(("message",), each) for each in message_mistakes(model.message or "")]
            # Not every instance table has a workflow of its name.
            covered = [("instances" if self.catalog.find("instances", n) else "workflow", n) for n in model.workflows]
            for index, key in enumerate(covered):
                if problem := missing(self.catalog, *key):
                    problems.append(document.problem(("workflows", index), problem))
        if isinstance(model, Resource):
            resource_settings(document, problems, lambda name: None)
        if isinstance(model, Format):
            from towpath.planning.formats import checked_format

            checked_format(document)
        if isinstance(model, Service) and not problems:
            defined_service(document)
        if problems:
            raise Invalid(*problems)
        return set(covered) if isinstance(model, Alert) else set()

    def survey(self, document: Document) -> tuple[list[Vertex], list[Problem]]:
        """A workflow's steps, wired as far as its mistakes allow, and those mistakes."""
        compilation = Compilation(self, document)
        self.under_way.append(document.name)
        try:
            compilation.result()
        except Invalid as error:
            return list(compilation.vertices.values()), list(error.problems)
        finally:
            self.under_way.pop()
        return list(compilation.vertices.values()), []

    def plan(self, document: Document) -> Plan:
        if plan := self._known(document, len(self.under_way)):
            return plan
        self.under_way.append(document.name)
        try:
            compilation = Compilation(self, document)
            plan = self._plans[document] = compilation.result()
        finally:
            self.under_way.pop()
        if document.version:
            self._compiled[document.name] = Compiled(plan, document, compilation.catalog.answers, compilation.called)
        return plan

    def _known(self, document: Document, depth: int) -> Plan | None:
        """Another planner's holds if this catalog gives the very same documents. Asking also checks their locks."""
        if document not in self._plans:
            earlier = self._compiled.get(document.name)
            if (
                earlier
                and earlier.document is document
                and not (earlier.called and depth >= MAX_NESTING)
                and all(self.catalog.find(*key) is found for key, found in earlier.answers.items())
                and all(self._known(child, depth + 1) is plan for child, plan in earlier.called.items())
            ):
                self._plans[document] = earlier.plan
        return self._plans.get(document)
