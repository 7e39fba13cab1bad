"""Without `collect`, an output stands for the whole source. A replay may then only add to it."""

from towpath.errors import Conflict
from towpath.planning.files import FILE_INTERFACES, remote_resource
from towpath.planning.plan import Plan, PlannedStep
from towpath.planning.replay.graph import MERGERS, builtin_of, steps_of

RUN_AGAIN = "Run the whole workflow again instead, and then discard these records."
_AS_GOOD_AS_ROWWISE = (*MERGERS, "join", "sort", "approve", "count", "chart", "write", "output")


def require_only_additions(plan: Plan, flow: set[str], kept: set[str], vouched_for: str | None) -> None:
    """`flow` has the steps that the rows pass. One, such as a reader that only reads them again, is `vouched_for`."""
    commits = {}
    for step in (step for step in steps_of(plan).values() if step.id in kept and step.id != vouched_for):
        name = builtin_of(step)
        writes = step.publishes and name != "output"
        if name == "input" and not plan.inputs[step.id]:
            raise Conflict(f"'{step.id}' needs data that only a caller can give. {RUN_AGAIN}")
        if step.calls or (writes and not (step.id in flow and _only_adds(step))):
            does = "calls a workflow, which might replace" if step.calls else "would replace"
            raise Conflict(f"'{step.id}' {does} a full result with these few rows. {RUN_AGAIN}")
        if step.id in flow and not (step.rowwise or name in _AS_GOOD_AS_ROWWISE):
            raise Conflict(f"'{step.id}' works on the whole table, and would see only these rows. {RUN_AGAIN}")
        if writes:  # Local files are published together.
            commits[step.id if remote_resource(step) else ""] = step.id
    if len(commits) > 1:
        first, second, *_ = commits.values()
        raise Conflict(f"'{first}' and '{second}' commit apart, so a failure could double the rows. {RUN_AGAIN}")


def _only_adds(step: PlannedStep) -> bool:
    resource, values = remote_resource(step), step.settings.values
    if resource.get("interface", "file") in FILE_INTERFACES:
        return any(each.location[-1] == "path" and "${run.id}" in each.text for each in step.settings.bindings)
    is_looked_up = any(each.location[-1] in ("mode", "method") for each in step.settings.bindings)
    return not (
        is_looked_up or (values.get("mode") or resource.get("mode")) == "replace" or resource.get("method") == "PUT"
    )
