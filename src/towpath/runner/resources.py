"""Jobs on one resource: publishing to another system, discarding there, and looking at it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import msgspec

from towpath.data.interfaces import reach
from towpath.errors import StepError
from towpath.jobs import Deliver, Discard, Ping, Poll, RunStage, Sight, Staged
from towpath.runner.staging import writing_back
from towpath.sdk.step import KEEPS_FILES, Intent
from towpath.spool import OUTAGE, Spool, SpoolError, outbox_key

if TYPE_CHECKING:
    from towpath.data.interfaces.base.remote import Remote


@contextmanager
def _remote(settings: dict[str, Any]) -> Iterator["Remote[Any]"]:
    resource = cast("Remote[Any]", reach(settings))
    with resource.explaining():
        yield resource


@contextmanager
def stage(staged: Staged, key: str, spool: Spool, job: RunStage) -> Iterator[Intent]:
    data = outbox_key(job.lineage, job.run, staged.temporary)
    # Noted first, so that it is found again even if this worker is killed.
    spool.put(f"{data}.step", staged.step.encode())
    intent = Intent(staged.temporary, key, spool.path(data), {KEEPS_FILES: True} if job.queue else {})
    intent.keep_note = partial(spool.store, f"{data}.note")
    # This syncs the file, whoever has written it, and removes it after a failure.
    with spool.create(data) as file, writing_back(file, read_soon=True):
        yield intent
    spool.put(f"{data}.facts", msgspec.json.encode([key, intent.facts]))


def deliver(job: Deliver, spool: Spool) -> None:
    """Removing the intent's file consumes it. Until then, the interface must expect a repeat."""
    data = outbox_key(job.lineage, job.run, job.staged.temporary)
    if not spool.exists(data):
        if job.repeat:
            return
        raise StepError(f"What was staged for {job.staged.path} is gone from the spool. Retry the run.")
    key, facts = msgspec.json.decode(spool.get(f"{data}.facts"))
    with _remote(job.settings) as resource:
        if resource.address != job.staged.path:
            raise StepError(f"The rows were staged for {job.staged.path}, but a look-up has changed since.")
        spool.fetch(note := f"{data}.note")
        intent = Intent(job.staged.temporary, key, spool.fetch(data), facts, job.repeat, partial(spool.store, note))
        written = intent.file.stat().st_mtime_ns
        try:
            resource.publish(intent)
        except Exception:
            # An interface may mark in the file how far it has got.
            with suppress(SpoolError, OSError):
                if intent.file.stat().st_mtime_ns != written:
                    spool.store(data)
            raise
    _consume(spool, data)


def _consume(spool: Spool, data: str) -> None:
    """Only this job knows that the rows are delivered. If it failed for the spool's sake, they would go again."""
    deadline = time.monotonic() + spool.patience_seconds
    while True:
        try:
            spool.delete(data, durably=True)
            spool.delete(f"{data}.step", f"{data}.facts", f"{data}.note")
        except SpoolError as error:
            if OUTAGE in str(error) and time.monotonic() < deadline:
                time.sleep(1)
                continue
        return


def discard(job: Discard, spool: Spool) -> None:
    """One server that cannot be reached keeps neither the others nor the spool from being cleared."""
    folder, failure = outbox_key(job.lineage, job.run), None
    for name in (name.removesuffix(".step") for name in spool.names(folder) if name.endswith(".step")):
        spool.delete(data := f"{folder}/{name}")
        try:
            if (step := spool.get(f"{data}.step").decode()) in job.settings:
                spool.fetch(f"{data}.note")
                with _remote(job.settings[step]) as resource:
                    resource.discard(Intent(name, "", spool.path(data)))
            spool.delete(f"{data}.step")
        except StepError as error:
            failure = error
    if failure:
        raise failure
    spool.remove(folder)


def poll(job: Poll) -> Sight:
    with _remote(job.settings) as resource:
        state = resource.look()
    touched = {address: when for address, when in state.modified.items() if not when or when > job.since}
    return Sight(state.digest, bool(state.digest), state.digest, touched, state.settles, resource.address)


def ping(job: Ping) -> str:
    resource = reach(job.settings)
    with resource.explaining():
        return resource.ping()
