"""What an offering's run has made, and removing the rows that it rejected."""

from dataclasses import dataclass

from towpath.engine.engine import Engine


@dataclass(frozen=True)
class Result:
    key: str
    name: str
    rows: int
    rejected: int
    """By any of its steps."""


def result_of(engine: Engine, run_id: str) -> Result | None:
    """None if its output was skipped."""
    outcomes = [stage.outcome for stage in engine.store.runs.stages(run_id).values() if stage.outcome]
    rejected = sum(report.rejected for outcome in outcomes for report in outcome.steps.values())
    for outcome in outcomes:
        for step, place in outcome.files.items():
            output = outcome.steps[step]
            return Result(place.key or "", place.name, (output.rows_in or 0) - output.rejected, rejected)
    return None


async def empty_rejects(engine: Engine, run_id: str) -> None:
    """The files stay, since the run's record names them."""
    spool = engine.spool
    for name in await spool.patiently(spool.names, f"rejects/{run_id}"):
        await spool.patiently(spool.put, f"rejects/{run_id}/{name}", b"")
    for child in engine.store.runs.children(run_id):
        await empty_rejects(engine, child.id)
