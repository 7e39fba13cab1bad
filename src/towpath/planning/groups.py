"""From a group to a workflow with one `workflow` step for each member."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.many import Common, Group, Instances, Member
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem, suggest
from towpath.planning.catalog import Catalog, Key, documents_of, missing
from towpath.planning.generators import GeneratedWorkflow, Generation, Origins

_COPIED = ("description", "triggers", "suspend", "pool", "worker", "priority", "timeout", "deadline")


def generate(catalog: Catalog) -> Generation:
    groups = {document.name: document for document in documents_of(catalog, "group")}
    generation = Generation()
    problems = [problem for document in groups.values() for problem in document.problems]
    for document in () if problems else groups.values():
        if found := list(_mistakes(document, catalog)):
            problems += found
        else:
            generation.workflows.append(_workflow(document, catalog))
            members = _group(document).members
            generation.uses["group", document.name] = {key_of(member.name, catalog) for member in members}
    if problems:
        raise Invalid(*problems)
    return generation


def call_step(common: Common, workflow: str, *, enabled: bool = True) -> dict[str, Any]:
    """It waits for nothing, and takes no rows from the step above."""
    settings = {"name": workflow, "limit": common.limit, "on_failure": common.on_failure, "in_pool": bool(common.pool)}
    step = {
        "id": workflow,
        "uses": "workflow",
        "with": {k: v for k, v in settings.items() if v},
        "from": [],
        "after": [],
    }
    return step if enabled else step | {"when": "false /* its row is disabled */"}


def _group(document: Document) -> Group:
    assert isinstance(document.model, Group)
    return document.model


def key_of(name: str, catalog: Catalog) -> Key:
    return next(((kind, name) for kind in ("group", "instances") if catalog.find(kind, name)), ("workflow", name))


def _workflows(member: Member, catalog: Catalog) -> dict[str, bool]:
    """Whether each is enabled. Every instance of a table counts as a member."""
    if (document := catalog.find("instances", member.name)) and isinstance(table := document.model, Instances):
        return {table.instance(row): row.enabled for row in table.rows}
    return {member.name: True}


def _mistakes(document: Document, catalog: Catalog) -> Iterator[Problem]:
    members, seen = _group(document).members, set[str]()
    names = [member.name for member in members]
    known = set(names)
    for index, member in enumerate(members):
        at, (kind, name) = ("members", index), key_of(member.name, catalog)
        if not catalog.find(kind, name):
            yield document.problem(at, missing(catalog, kind, name, also=catalog.names("group")))
        if twice := seen.intersection(workflows := _workflows(member, catalog)):
            yield document.problem(at, f"'{min(twice)}' is a member already.")
        seen.update(workflows)
        for other in (other for other in member.after if other not in known):
            yield document.problem((*at, "after"), f"'{other}' is no member.{suggest(other, names, noun='members')}")
    if not seen:
        yield document.problem(("members",), "Its tables have no rows, so it would run nothing.")
    try:
        TopologicalSorter({member.name: member.after for member in members}).prepare()
    except CycleError as error:
        at = ("members", names.index(error.args[1][0]))
        yield document.problem((*at, "after"), f"These members wait for each other: {' → '.join(error.args[1])}.")


class _GroupWorkflow(GeneratedWorkflow):
    def problem(self, location: Location, message: str) -> Problem:
        if location[:1] == ("steps",) and location[2:] == ("from",):
            name, location = self.data["steps"][location[1]]["id"], (*location[:2], "with")
            message = f"'{name}' needs data, which a group does not give. Give its `input` a `path` or a `resource`."
        return super().problem(location, message)


def _workflow(document: Document, catalog: Catalog) -> GeneratedWorkflow:
    group = _group(document)
    by_name = {member.name: member for member in group.members}
    workflows = {member.name: _workflows(member, catalog) for member in group.members}

    def prerequisites(member: Member) -> list[str]:
        """A table without rows hands on its own."""
        return [each for name in member.after for each in workflows[name] or prerequisites(by_name[name])]

    steps: list[dict[str, Any]] = []
    origins: Origins = {(key,): (document, (key,)) for key in _COPIED}
    for index, member in enumerate(group.members):
        after = list(dict.fromkeys(prerequisites(member)))
        for name, enabled in workflows[member.name].items():
            step: dict[str, Any] = call_step(group, name, enabled=enabled) | {"after": after}
            step["with"] |= {"params": member.params} if member.params else {}
            origins["steps", len(steps), "with"] = document, ("members", index)
            steps.append(step | ({"retries": member.retries} if member.retries else {}))
    body = {key: document.data[key] for key in _COPIED if key in document.data}
    return _GroupWorkflow(group.name, body | {"steps": steps}, document, origins=origins)
