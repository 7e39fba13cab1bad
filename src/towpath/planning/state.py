"""What `deduplicate` and `sessions` mean for a plan."""

from collections.abc import Mapping
from typing import Any

from towpath.errors import StepError
from towpath.jobs import State
from towpath.planning.plan import Binding, Plan, PlannedStep, step_of
from towpath.planning.wiring import Complain, Vertex


def configure_remembering(vertex: Vertex, given: dict[str, Any], complain: Complain) -> None:
    planned, at = vertex.planned, (*vertex.at, "with")
    assert planned
    choice = "late" if vertex.builtin == "sessions" else "duplicates"
    if "${" in str(given.get(choice)):
        complain((*at, choice), "This cannot be looked up, because it shapes the workflow. Write it out.")
    planned.reject |= given.get(choice) == "reject" and "on_error" not in vertex.written.model_fields_set
    if vertex.builtin == "sessions":
        planned.settings.bindings += [
            Binding(["batch_kind"], "value", "${batch.kind}"),
            Binding(["batch_time"], "value", "${batch.modified_at}"),
        ]
        if given.get("late") and not given.get("time"):
            complain((*at, "late"), "Without `time`, no record is late. Name the column that holds it.")
        if "${steps." in str(given.get("flush")) or "${batch." in str(given.get("flush")):
            complain((*at, "flush"), "This is decided when no file is left. Look it up from a parameter.")
        return
    if given.get("duplicates") == "route":
        vertex.ports = ["unique", "duplicate"]
    if given.get("within") and given.get("keep") == "last":
        complain((*at, "keep"), "With `within`, the first stays: an earlier file has delivered it already.")
    for key, needed in (("time", "within"), ("too_old", "time")):
        if given.get(key) and not given.get(needed):
            complain((*at, key), f"`{key}` means nothing without `{needed}`.")


def idle_in_flush(plan: Plan) -> set[str]:
    """The steps that a batch without a file skips: those that take the file's rows, and not those of a session."""
    steps = [step for stage in plan.stages for step in stage.steps]
    of_file, of_sessions = {plan.collects or ""}, set[str]()
    for step in steps:
        givers = set(map(step_of, step.inputs))
        if holds_sessions(step) or givers & of_sessions:
            of_sessions.add(step.id)
        elif givers & of_file:
            of_file.add(step.id)
    # A step that takes both kinds of rows would be skipped with them, and the sessions lost.
    for step in reversed(steps):
        if step.id not in of_file and not holds_sessions(step):
            of_file -= set(map(step_of, step.inputs))
    return of_file


def refuse_orphaned_sessions(plan: Plan, states: Mapping[str, State]) -> None:
    """Their records were accepted, and would never come out."""
    holders = {step.id for stage in plan.stages for step in stage.steps if holds_sessions(step)}
    for name, state in states.items():
        manifest = state.value if isinstance(state.value, dict) and "heard_at" in state.value else {}
        if manifest.get("due") and name not in holders:
            raise StepError(
                f"An earlier version's step '{name}' still holds open sessions. Put it back under that `id`, and"
                " flush them before you rename or remove it."
            )


def holds_sessions(step: PlannedStep) -> bool:
    return step.service == "sessions" and step.keeps_state and not step.code
