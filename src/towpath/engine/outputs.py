"""Where an output goes when nobody says."""

import os

from towpath.jobs import Place
from towpath.planning.plan import Plan
from towpath.store.runs import Request

_FORMAT_ENDINGS = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".xlsx")


def keep_unclaimed_outputs(plan: Plan, request: Request) -> None:
    """An output with nowhere to go is kept for download, in its own format or else the input's."""
    for name in (name for name, has_place in plan.outputs.items() if not has_place and name not in request.outputs):
        settings = next(step.settings.values for stage in plan.stages for step in stage.steps if step.id == name)
        endings = [
            f".{settings.get('format')}",
            *(os.path.splitext(p.name)[1].lower() for p in request.inputs.values()),
        ]
        request.outputs[name] = Place(name + next((each for each in endings if each in _FORMAT_ENDINGS), ".csv"))
