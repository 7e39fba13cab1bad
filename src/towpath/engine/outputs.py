"""Where an output goes when nobody says."""

from towpath.jobs import Place
from towpath.planning.catalog import format_of
from towpath.planning.plan import Plan
from towpath.store.runs import Request


def keep_unclaimed_outputs(plan: Plan, request: Request) -> None:
    """An output with nowhere to go is kept for download, in its own format or else the input's."""
    for name in (name for name, has_place in plan.outputs.items() if not has_place and name not in request.outputs):
        settings = next(step.settings.values for stage in plan.stages for step in stage.steps if step.id == name)
        # Its `format` may still be a look-up.
        names = [f".{settings.get('format')}", *(place.name for place in request.inputs.values())]
        request.outputs[name] = Place(f"{name}.{next(filter(None, map(format_of, names)), 'csv')}")
