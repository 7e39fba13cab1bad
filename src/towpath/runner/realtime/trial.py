"""Trying a version before it takes over: on its `example`, or on requests that the version before has just served."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec

from towpath.data.sources import SourceSettings
from towpath.errors import StepError
from towpath.runner.context import Workplace
from towpath.runner.flow import StepFailed
from towpath.runner.invocation import Invocation
from towpath.runner.realtime.pipeline import Pipeline
from towpath.runner.realtime.request import MALFORMED, Request
from towpath.runner.realtime.step import BadRows
from towpath.runner.realtime.tally import Tally
from towpath.spool import Spool, SpoolError, work_key

_PATIENCE_SECONDS = 3.0
_ASKED, _GIVEN = "sample.asked", "sample"


class _Witness(Tally):
    def __init__(self, place: Workplace) -> None:
        super().__init__(Workplace(place.home, place.spool, lambda message: None), tells_callers=False)
        self.flaw: str | None = None
        """A failure that is not about a request's values, such as a missing column."""

    def fail(self, requests: list[Request], failed: StepFailed, *, names_places: bool) -> None:
        super().fail(requests, failed, names_places=names_places)
        if not (isinstance(failed.__cause__, BadRows) and failed.__cause__.origins):
            self.flaw = self.flaw or requests[0].answer


def try_version(calls: list[Invocation], settings: SourceSettings) -> None:
    """As in a dry run, it writes nothing and calls no other system."""
    context, harmless = calls[0].step.context, [call for call in calls if not call.step.job.real_runs_only]
    assert context.job.live
    if settings.example is not None:
        [request], _ = _rehearse(harmless, settings, [msgspec.json.encode(settings.example)])
        if request.status >= MALFORMED:
            raise StepError(f"Its `example` does not get through. {request.answer}")
    elif (old := context.job.live.predecessor) and (bodies := _ask_for_sample(context.workplace.spool, old)):
        # These requests were real, and a user's function might act on them a second time.
        _, flaw = _rehearse([call for call in harmless if not call.step.job.code], settings, bodies)
        if flaw:
            raise StepError(
                f"It would fail requests that the deployed version serves. {flaw}"
                " If requests are to change, show the new kind in `example`."
            )


def _rehearse(
    calls: list[Invocation], settings: SourceSettings, bodies: list[bytes]
) -> tuple[list[Request], str | None]:
    source = calls[0].step
    witness, first = _Witness(source.context.workplace), source.origin("the example", "request") + 1
    requests = [Request(first + index, body) for index, body in enumerate(bodies)]
    for call in calls:
        call.step.dry_run = True
    Pipeline(calls, witness, settings.types).take(requests)
    for write in dict.fromkeys(write for request in requests for write in request.writes):
        try:
            with write.sink.step.calling():
                write.sink.rehearse(write.rows)
        except StepFailed as failed:
            witness.fail([each for each in requests if write in each.writes], failed, names_places=False)
    for call in calls:
        call.step.dry_run = False
    return requests, witness.flaw


def _ask_for_sample(spool: Spool, lineage: str) -> list[bytes]:
    """Requests are on disk only for this moment."""
    asked, given = work_key(lineage, _ASKED), work_key(lineage, _GIVEN)
    try:
        with suppress(OSError):  # That version may be ending.
            spool.put(asked, b"")
            until = time.monotonic() + _PATIENCE_SECONDS
            while not spool.exists(given) and time.monotonic() < until:
                time.sleep(0.02)
            return msgspec.msgpack.decode(spool.get(given), type=list[bytes])
        return []
    finally:
        spool.delete(asked)
        spool.delete(given)


def give_sample_if_asked(spool: Spool, lineage: str, bodies: Iterable[bytes]) -> None:
    if spool.has_appeared(work_key(lineage, _ASKED)):
        spool.eventually(_give_sample, spool, lineage, list(bodies))


def _give_sample(spool: Spool, lineage: str, bodies: list[bytes]) -> None:
    asked, given = work_key(lineage, _ASKED), work_key(lineage, _GIVEN)
    with suppress(OSError, SpoolError):
        if spool.exists(asked) and not spool.exists(given):
            spool.put(draft := f"{given}.{os.urandom(4).hex()}", msgspec.msgpack.encode(bodies))
            spool.move(draft, given)
            if not spool.exists(asked):  # Whoever asked has stopped waiting.
                spool.delete(given)
