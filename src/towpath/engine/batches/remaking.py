"""Making an output again that was lost between its batch's commit and its publishing."""

import msgspec
from msgspec.structs import replace

from towpath.engine.batches.file_runs import has_changed
from towpath.engine.batches.flight import Flight, file_of
from towpath.engine.batches.inbox import Inbox
from towpath.engine.batches.publisher import LostOutputs
from towpath.engine.context import ActiveRun
from towpath.engine.publishing import deliver
from towpath.errors import StepError
from towpath.jobs import Arrival, Listing, Publish, Survey, Take


async def source_again(inbox: Inbox, first: ActiveRun) -> Arrival:
    """It is known by its content, so a copy that was put back will do."""
    if not (file := file_of(first)).path:
        return file
    listing = msgspec.convert(await inbox.ask(Survey, as_in=first), Listing)
    found = [each for each in listing.files if each.path == file.path]
    for taken in msgspec.convert(await inbox.ask(Take, found, as_in=first), list[Arrival]):
        if taken.digest == file.digest:
            return replace(file, surface=taken.surface, key=taken.key)
    raise StepError(f"Put {file.path} back as it was.")


async def put_in_place(flight: Flight, first: ActiveRun, lost: LostOutputs) -> None:
    """A local file takes the lost one's hidden name. What goes to another system is delivered at once."""
    run, engine, remainder = flight.run, flight.run.engine, lost.remainder
    if flight.staged is None or run.ending or has_changed(run):
        raise StepError(run.record.error or f"{file_of(run).name} could not be read to its end unchanged.")
    for old in lost.staged:
        new = next((each for each in flight.staged if each.step == old.step), None)
        if not new or _rows_into(run, old.step) != _rows_into(first, old.step):
            raise StepError(f"Step '{old.step}' no longer gets the rows that it got at the commit.")
        if old.remote:
            async with engine.destination(new.path):
                outcome = await deliver(run, new, repeat=False)
        else:
            outcome = await engine.executor.run(Publish([replace(new, path=old.temporary)]))
        if outcome.error:
            raise StepError(run.mask(outcome.error))
        if old.remote:
            remainder.staged = [each for each in remainder.staged if each != old]
            remainder.delivered = [*remainder.delivered, new]
            engine.store.batches.update(remainder)
            await engine.store.durable()


def _rows_into(run: ActiveRun, step: str) -> int | None:
    outcome = run.stages[run.plan.steps[step]].outcome
    return outcome.steps[step].rows_in if outcome else None
