"""Checking definitions against each other, and keeping the plans of workflows."""

from towpath.definitions.alert import Alert
from towpath.definitions.document import Document
from towpath.definitions.format import Format
from towpath.definitions.kinds import Resource
from towpath.definitions.service import Service
from towpath.definitions.workflow import Workflow
from towpath.errors import Invalid, Problem
from towpath.planning.attributes import message_mistakes
from towpath.planning.catalog import Catalog, missing
from towpath.planning.compilation import Compilation
from towpath.planning.plan import Plan
from towpath.planning.resources import resource_settings
from towpath.planning.services import defined_service
from towpath.planning.triggers import watched_by
from towpath.planning.wiring import Vertex


class Planner:
    """Remembers its plans, so it must not outlive a change to its catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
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
        if document not in self._plans:
            self.under_way.append(document.name)
            try:
                self._plans[document] = Compilation(self, document).result()
            finally:
                self.under_way.pop()
        return self._plans[document]
