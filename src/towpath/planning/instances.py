"""From an instance table to a copy of its workflow for each row, and one workflow that runs them all."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from towpath.definitions.command import DIRECTIONS
from towpath.definitions.document import Document, field_name
from towpath.definitions.many import Instances, Row
from towpath.definitions.workflow import Workflow
from towpath.definitions.yaml_text import Location, as_typed
from towpath.errors import Invalid, Problem, StepError, suggest
from towpath.expressions import lookups
from towpath.planning.catalog import Catalog, builtin_services, documents_of, missing
from towpath.planning.generators import GeneratedWorkflow, Generation, Origins
from towpath.planning.groups import call_step
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan
from towpath.planning.planner import Planner
from towpath.planning.resolve import part_of

_COPIED = ("description", "suspend", "pool", "worker")
_ALIKE_FOR_ALL = re.compile(r"refs\..*|batch\.(sequence|extension|kind)|run\.(date|date_digits|scheduled_at)")
"""Look-ups that tell no instance from another."""
_SAME_FILE = (
    "It would replace the file {place} that the row '{other}' writes."
    " Put a parameter in which they differ, or ${{workflow.name}}, in its path."
)
_SAME_TABLE = (
    "It would replace the rows of '{place}' that the row '{other}' writes."
    " Use `mode: merge` or `append`, or give each row its own `resources`."
)
_SAME_INBOX = (
    "It would take away the files {place} that the row '{other}' collects."
    " Put a parameter in which they differ in that path, or give each row its own `resources`."
)
Slot = tuple[Any, Any]
"""A mapping or a list, and a key in it."""


def generate(catalog: Catalog) -> Generation:
    generation, planner, problems = Generation(), Planner(catalog), list[Problem]()
    for document in documents_of(catalog, "instances"):
        try:
            _Table(document, planner).add_to(generation)
        except Invalid as error:
            problems += error.problems
    if problems:
        raise Invalid(*problems)
    return generation


def template_of(table: Instances, base: Document) -> dict[str, Any]:
    """What all instances have in common."""
    body = {key: value for key, value in base.data.items() if key not in ("kind", "name", "generated_from")}
    return body if table.triggers is None else body | {"triggers": table.triggers}


def resources_named(workflow: dict[str, Any]) -> list[str]:
    """Those that a row may replace."""
    return sorted({holder[key] for holder, key in _resource_slots(workflow)})


def _resource_slots(workflow: dict[str, Any]) -> Iterator[Slot]:
    slots: list[Slot] = [(trigger, "change") for trigger in workflow.get("triggers") or ()]
    for step in workflow["steps"]:
        settings, spec = step.get("with") or {}, builtin_services().get(step["uses"])
        declared = spec.settings.get("properties", {}) if spec else {}
        slots += [(settings, key) for key in settings if key == "resource" or _is_resource(declared.get(key, {}))]
        for holder, key in ((each, key) for each in (step, settings) for key in DIRECTIONS if key in each):
            bound = holder[key]
            places: list[Slot] = (
                [(bound, index) for index in range(len(bound))] if isinstance(bound, list) else [(holder, key)]
            )
            slots += [(h[k], "resource") if isinstance(h[k], dict) else (h, k) for h, k in places]
    return ((h, key) for h, key in slots if isinstance(h.get(key) if isinstance(h, dict) else h[key], str))


def _is_resource(schema: dict[str, Any]) -> bool:
    return any(each.get("format") == "resource" for each in (schema, *schema.get("anyOf", ())))


class _Instance(GeneratedWorkflow):
    row: int

    def problem(self, location: Location, message: str) -> Problem:
        """The workflow is sound by itself, so the row is to blame."""
        if location[:1] in self.origins:
            return super().problem(location, message)
        return self.source.problem(("rows", self.row), f"In `{field_name(location)}` of this instance: {message}")


class _Table:
    def __init__(self, document: Document, planner: Planner) -> None:
        if document.problems:
            raise Invalid(*document.problems)
        assert isinstance(document.model, Instances)
        self._document, self._table, self._catalog = document, document.model, planner.catalog
        if (base := self._catalog.find("workflow", name := self._table.workflow)) is None:
            raise Invalid(document.problem(("workflow",), missing(self._catalog, "workflow", name)))
        if str(source := base.data.get("generated_from")).startswith(("instances/", "group/")):
            raise Invalid(document.problem(("workflow",), f"'{name}' is generated from {source}. Name a workflow."))
        self._base, self._plan = base, planner.plan(base)
        self._template = template_of(self._table, base)
        self._resources = resources_named(self._template)
        self._claims: dict[tuple[str, str | None, str], str] = {}
        """By clash, resource and path, the row that was there first."""

    def add_to(self, generation: Generation) -> None:
        table, key, problems, names = self._table, ("instances", self._table.name), list[Problem](), set[str]()
        for index, row in enumerate(table.rows):
            if row.name in names:
                problems.append(self._document.problem(("rows", index, "name"), f"Another row is named '{row.name}'."))
            names.add(row.name)
            try:
                generation.workflows.append(self._instance(index, row))
            except Invalid as error:
                problems += error.problems
        if problems:
            raise Invalid(*problems)
        if table.rows and can_run_together(self._plan):
            generation.workflows.append(self._all_together())
        replacing = {("resource", name) for row in table.rows for name in row.resources.values()}
        claimed = {("resource", name) for _, name, _ in self._claims if name}
        generation.uses[key] = {("workflow", table.workflow), *replacing, *claimed}
        if isinstance(self._base.model, Workflow) and self._base.model.triggers:
            generation.notes[key].append(
                f"'{table.workflow}' has triggers, so it runs as well as its instances. Move them to the table."
            )

    def _instance(self, index: int, row: Row) -> GeneratedWorkflow:
        document, base = self._document, self._base
        values, body = self._values(index, row), deepcopy(self._template)
        given = {name: values[name] for name, value in row.params.items() if value is not None}
        if given:  # Not in place: with YAML's anchors, two parameters may share one declaration.
            body["params"] = {
                name: each | ({"default": given[name]} if name in given else {})
                for name, each in body["params"].items()
            }
        if self._table.triggers:
            body["triggers"] = self._filled(body["triggers"], values)
        for trigger in body.get("triggers") or ():
            if isinstance(own := trigger.get("params"), dict):  # The row's values go before the trigger's.
                trigger["params"] = {name: value for name, value in own.items() if name not in given}
        for holder, key, name in [(holder, key, holder[key]) for holder, key in _resource_slots(body)]:
            holder[key] = row.resources.get(name, name)
        if row.enabled:
            self._claim_places(index, row, body, values)
        else:
            body = _disabled(body)
        same_for_all = self._table.triggers and "${" not in str(self._table.triggers) and not row.resources
        origins: Origins = {("triggers",): (document, ("triggers",))} if same_for_all else {}
        workflow = _Instance(self._table.instance(row), body, document, parts=[base], origins=origins)
        workflow.row = index
        workflow.base, workflow.follows_data_root = base.base, base.follows_data_root
        workflow.code, workflow.specs = base.code, dict(base.specs)
        return workflow

    def _claim_places(self, index: int, row: Row, body: dict[str, Any], values: dict[str, Any]) -> None:
        """Two instances must not undo each other's writes, or take each other's files away."""

        def look_up(name: str) -> str:
            root, *parts = name.split(".")
            if root == "params":
                return as_typed(part_of(values, parts, name))
            return name if _ALIKE_FOR_ALL.fullmatch(name) else f"{name} of {row.name}"

        watched = [trigger["change"] for trigger in body.get("triggers") or () if trigger.get("change")]
        for step in (step for step in body["steps"] if "when" not in step):
            settings = step.get("with") or {}
            takes_watched = step["uses"] == "collect" and len(watched) == 1 and "path" not in settings
            name = settings.get("resource") or (watched[0] if takes_watched else None)
            if name and (resource := self._catalog.find("resource", name)):
                settings = resource.data | settings
            if not (clash := _clash(step["uses"], settings)):
                continue
            with suppress(StepError):  # Its run will say what is wrong with the look-up.
                path = os.path.normpath(lookups.fill(str(settings.get("path", "")), look_up))
                if (other := self._claims.setdefault((clash, name, path), row.name)) != row.name:
                    place = settings.get("path") if clash != _SAME_TABLE else name
                    raise Invalid(self._document.problem(("rows", index), clash.format(place=place, other=other)))

    def _values(self, index: int, row: Row) -> dict[str, Any]:
        """Of every parameter."""
        document, problems, values = self._document, [], {}
        for old, new in row.resources.items():
            unused = f"'{self._table.workflow}' names no resource '{old}'.{suggest(old, self._resources)}"
            if problem := missing(self._catalog, "resource", new) if old in self._resources else unused:
                problems.append(document.problem(("rows", index, "resources", old), problem))
        try:
            values = bind_params(self._plan.params, row.params)
        except Invalid as error:
            for each in error.problems:
                message = each.message.partition(" On the command line")[0]
                problems.append(document.problem(("rows", index, *each.field.split(".")), message))
        if problems:
            raise Invalid(*problems)
        files = (name for name in row.params if self._plan.params[name].type == "file" and values[name])
        return values | {name: os.path.join(document.base, values[name]) for name in files}

    def _filled(self, value: Any, params: dict[str, Any]) -> Any:
        def look_up(name: str) -> Any:
            root, *parts = name.split(".")
            if root != "params" or not parts:
                raise StepError("A table's triggers can only look up the row's values, as in ${params.NAME}.")
            return part_of(params, parts, name)

        if isinstance(value, dict):
            return {key: self._filled(item, params) for key, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item, params) for item in value]
        if not isinstance(value, str):
            return value
        try:
            name = lookups.whole(value)
            return look_up(name) if name else lookups.fill(value, lambda each: as_typed(look_up(each)))
        except (Invalid, StepError) as error:
            raise Invalid(self._document.problem(("triggers",), str(error))) from None

    def _all_together(self) -> GeneratedWorkflow:
        table, document = self._table, self._document
        steps = [call_step(table, table.instance(row), enabled=row.enabled) for row in table.rows]
        body = {key: document.data[key] for key in _COPIED if key in document.data}
        origins: Origins = {(key,): (document, (key,)) for key in _COPIED}
        return GeneratedWorkflow(table.name, body | {"steps": steps}, document, origins=origins)


def _clash(uses: str, settings: dict[str, Any]) -> str | None:
    """What would go wrong if two instances had this step with one place. Files that stay can be shared."""
    if uses == "collect":
        return _SAME_INBOX if settings.get("archive") or settings.get("delete") else None
    if uses not in ("write", "output"):
        return None
    if "path" in settings and "table" not in settings:
        return _SAME_FILE
    return _SAME_TABLE if settings.get("mode") == "replace" else None


def can_run_together(plan: Plan) -> bool:
    return all(plan.inputs.values())


def _disabled(workflow: dict[str, Any]) -> dict[str, Any]:
    """A step that took its resource from the trigger keeps it."""
    watched = [trigger["change"] for trigger in workflow.get("triggers") or () if trigger.get("change")]
    for step in (step for step in workflow["steps"] if step["uses"] in ("input", "collect") and len(watched) == 1):
        if not (settings := step.get("with") or {}).keys() & {"path", "resource"}:
            step["with"] = settings | {"resource": watched[0]}
    return {key: value for key, value in workflow.items() if key not in ("triggers", "expect_every")}
