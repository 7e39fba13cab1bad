"""Checking that each trigger can start its workflow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.triggers import SYSTEM_EVENTS, Trigger, Window
from towpath.definitions.workflow import Workflow
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, suggest
from towpath.expressions import lookups
from towpath.planning.catalog import Catalog, missing
from towpath.planning.params import bind_params
from towpath.planning.plan import Plan

Complain = Callable[[Location, str], None]


def watched_by(workflow: Workflow) -> set[tuple[str, str]]:
    return {reference for trigger in workflow.triggers for _, reference in _references(trigger)}


def _references(trigger: Trigger) -> Iterator[tuple[Location, tuple[str, str]]]:
    if trigger.change:
        yield ("change",), ("resource", trigger.change)
    if trigger.after:
        yield ("after",), ("workflow", trigger.after)
    yield from ((("of", index), ("workflow", name)) for index, name in enumerate(trigger.of))


def check_triggers(workflow: Workflow, plan: Plan, catalog: Catalog, complain: Complain) -> None:
    @contextmanager
    def at(*location: Any) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            for problem in error.problems:
                complain((*location, *filter(None, problem.field.split("."))), problem.message)

    for index, trigger in enumerate(workflow.triggers):
        for location, (kind, name) in _references(trigger):
            if problem := missing(catalog, kind, name):
                complain(("triggers", index, *location), problem)
        with at("triggers", index, trigger.source):
            _check_times(trigger.timezone, trigger.cron, trigger.at)
            _check_source(trigger, workflow, plan, catalog)
        with at("triggers", index):
            _check_params(trigger, plan)
    for index, window in enumerate(workflow.suspend):
        with at("suspend", index):
            _check_window(window)


def _check_times(timezone: str, expression: str | None, *instants: str | None) -> list[float]:
    if expression is None and not any(instants):
        return []
    from towpath.expressions import cron

    if expression is not None and not _ever_fires(expression, timezone):
        raise Invalid("This cron expression never fires.")
    cron.zone(timezone)
    return [cron.instant(text, timezone) for text in instants if text]


@lru_cache(1024)
def _ever_fires(expression: str, timezone: str) -> bool:
    from towpath.expressions import cron

    return next(cron.ticks(expression, timezone, 1.8e9), None) is not None


def _check_window(window: Window) -> None:
    instants = _check_times(window.timezone, window.cron, window.start, window.until)
    if len(instants) == 2 and instants[0] >= instants[1]:
        raise Invalid("`until` must be after `from`.")


def _check_source(trigger: Trigger, workflow: Workflow, plan: Plan, catalog: Catalog) -> None:
    if trigger.at == "":
        raise Invalid("Write a time as 2027-01-31T09:00.")
    if trigger.event and is_reserved(trigger.event) and trigger.event not in SYSTEM_EVENTS:
        raise Invalid(f"The system has no such event.{suggest(trigger.event, SYSTEM_EVENTS, noun='events')}")
    if trigger.change and [each.change for each in workflow.triggers].count(trigger.change) > 1:
        raise Invalid("Another trigger watches this resource already. To run twice, use `for_each`.")
    if trigger.change and not trigger.loop and trigger.change in _bound_outputs(workflow):
        raise Invalid("A command writes this resource, so it would run for ever. If that is meant, add `loop: 1m`.")
    if trigger.of and trigger.event not in SYSTEM_EVENTS:
        raise Invalid("`of` goes with the system's events, such as run.failed.")
    if trigger.change and (resource := catalog.find("resource", trigger.change)):
        _check_watched(resource, plan)
    if trigger.after and not trigger.loop and (cycle := _cycle(workflow.name, trigger.after, catalog)):
        raise Invalid(f"{' → '.join(cycle)} would run for ever. If that is meant, say how often, as in `loop: 1m`.")
    needy = [name for name, has_place in plan.inputs.items() if not has_place]
    if len(needy) > {"after": len(needy), "webhook": 1}.get(trigger.source, 0):
        raise Invalid(f"It gives the step '{needy[-1]}' no data. Give that step a `path` or a `resource`.")


def _path_lookups(resource: Document) -> list[list[str]]:
    return [name.split(".") for name in lookups.names(str(resource.data.get("path")))]


def params_in(resource: Document) -> set[str]:
    """The parameters that decide which place a trigger watches."""
    return {parts[1] for parts in _path_lookups(resource) if parts[0] == "params" and parts[1:]}


def _check_watched(resource: Document, plan: Plan) -> None:
    if any(parts[0] not in ("refs", "params") for parts in _path_lookups(resource)):
        raise Invalid("A resource cannot be watched if its path has a look-up that only a run knows. Use a glob.")
    for name in sorted(params_in(resource)):
        if name not in plan.params or plan.params[name].type == "file":
            raise Invalid(f"Its path looks up the parameter '{name}'. Declare that, with any type but `file`.")


def _bound_outputs(workflow: Workflow) -> list[object]:
    lists = (step.outputs or step.settings.get("outputs") for step in workflow.steps)
    entries = (entry for each in lists for entry in (each if isinstance(each, list) else [each]))
    return [entry.get("resource") if isinstance(entry, dict) else entry for entry in entries]


def is_reserved(event: str) -> bool:
    return event.startswith(("run.", "workflow.", "batch."))


def _cycle(name: str, first: str, catalog: Catalog) -> list[str] | None:
    paths, seen = [[first, name]], set[str]()
    while paths:
        if (path := paths.pop())[0] == name:
            return path
        if path[0] not in seen and (document := catalog.find("workflow", path[0])):
            seen.add(path[0])
            assert isinstance(document.model, Workflow)
            paths += [[each.after, *path] for each in document.model.triggers if each.after and not each.loop]
    return None


def _check_params(trigger: Trigger, plan: Plan) -> None:
    # A webhook or an event brings values of its own.
    brings = trigger.source in ("webhook", "event")
    needed = {name: param for name, param in plan.params.items() if name in trigger.params or not brings}
    for name, param in needed.items():
        if param.required and name not in trigger.params:
            raise Invalid(f"It gives the parameter '{name}' no value. Add it to the trigger's `params`.")
    bind_params(needed, trigger.params)
