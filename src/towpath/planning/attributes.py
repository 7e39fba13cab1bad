"""The attributes that one workflow, or an alert, can look up."""

from collections.abc import Iterator, Sequence

from towpath.definitions.attributes import ALERT, BATCH, RUN, STEP_DYNAMIC, STEP_STATIC, WORKFLOW, Attribute
from towpath.errors import Invalid, suggest
from towpath.expressions import lookups
from towpath.planning.plan import PlannedStep


def attributes_of(steps: Sequence[PlannedStep]) -> Iterator[Attribute]:
    yield from _named("workflow", WORKFLOW, static=True)
    yield from _named("step", STEP_STATIC, static=True)
    yield from _named("run", RUN)
    if any(step.service == "collect" and not step.code for step in steps):
        yield from _named("batch", BATCH)
    for step in steps:
        yield from _named(f"steps.{step.id}", STEP_STATIC, static=True)
        reports = dict.fromkeys(step.reports, f"Reported by `{step.service}`.")
        yield from _named(f"steps.{step.id}", STEP_DYNAMIC | reports)


def message_mistakes(message: str) -> list[str]:
    """An alert may serve any workflow, so the steps that it names cannot be checked."""
    try:
        names = lookups.names(message)
    except Invalid as error:
        return [str(error)]
    roots = {"alert": ALERT, "workflow": WORKFLOW, "run": RUN, "batch": BATCH}
    known = [f"{root}.{name}" for root, described in roots.items() for name in described]
    return [
        f"A message takes attributes of `alert`, `workflow`, `run`, `batch` and `steps`, and '{name}' is none."
        + suggest(name, known)
        for name in names
        if name not in known and not (name.startswith("steps.") and name.count(".") == 2)
    ]


def _named(root: str, described: dict[str, str], *, static: bool = False) -> Iterator[Attribute]:
    return (Attribute(name=f"{root}.{name}", description=text, static=static) for name, text in described.items())
