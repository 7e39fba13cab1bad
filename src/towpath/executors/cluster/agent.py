"""What runs in a Dask worker: for each server, a pool of processes that works while the server renews its lease."""

import asyncio
import os
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import msgspec
from distributed import Worker

from towpath.errors import TowpathError
from towpath.executors.cluster.messages import UNHEARD_BYTES, Invitation, Jobs, News, Packed, Pulse, Renewal
from towpath.executors.local import LocalExecutor
from towpath.executors.machine import machine_load
from towpath.jobs import Event, Log, Outcome, RunStage
from towpath.spool import open_spool

SHARED = "TOWPATH_SHARED"
PROOF_KEY = "cluster/session"
"""The server writes it, so a worker that reads it has the same spool."""

leaving = asyncio.Event()
"""Set once this worker is told to stop."""
_sessions: dict[str, "_Session"] = {}
_decode_jobs = msgspec.json.Decoder(Jobs).decode


class Lapsed(TowpathError):
    """The worker has ended the session's jobs, or never knew them."""


class _Session:
    def __init__(self, worker: Worker, invitation: Invitation) -> None:
        self.worker, self.id, self.spool = worker, invitation.session, invitation.spool.location
        self.pool = LocalExecutor(Path(invitation.home), invitation.spool, _local_folder(worker))
        self.jobs: dict[int, tuple[RunStage, asyncio.Task[None]]] = {}
        self.was_told_of_leaving = self.knows_of_leaving = False
        self._never: set[int] = set()
        self._news: News = []
        self._topic, self._unheard = invitation.topic, 0
        self._until = time.monotonic() + invitation.seconds
        self._is_over = asyncio.Event()
        self.lease(self._until)
        self.pool.warm_up()
        self._life = asyncio.create_task(self._live())

    @classmethod
    def named(cls, name: str) -> "_Session":
        if (session := _sessions.get(name)) is None or time.monotonic() >= session._until:
            raise Lapsed
        return session

    def lease(self, until: float) -> None:
        self._until = until
        self.pool.lease(until - time.monotonic())

    async def end(self) -> None:
        self._is_over.set()
        await asyncio.wait([self._life])

    async def _live(self) -> None:
        while (left := self._until - time.monotonic()) > 0 and not self._is_over.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_over.wait(), left)
        self._until = 0
        del _sessions[self.id]
        for _, task in self.jobs.values():
            task.cancel()
        await self.pool.close()

    def start(self, number: int, priority: int, job: RunStage) -> asyncio.Task[None] | None:
        if number in self._never:
            self._never.remove(number)
            return None
        job.shared = _shared_folders()
        self.jobs[number] = job, (task := asyncio.create_task(self._do(number, priority, job)))
        task.add_done_callback(lambda _: self._forget(number))
        return task

    def cancel(self, number: int) -> None:
        if number in self.jobs:
            self.jobs[number][1].cancel()
        else:  # It may be on its way still.
            self._never.add(number)
            self._tell(number, Outcome(lost=True))

    def stop(self, number: int) -> None:
        if not (number in self.jobs and self.pool.ask_to_stop(self.jobs[number][0])):
            self.cancel(number)

    def note_heard(self, size: int) -> None:
        self._unheard -= size
        if self._unheard <= UNHEARD_BYTES:
            self.pool.let_go()

    async def _do(self, number: int, priority: int, job: RunStage) -> None:
        def pass_on(event: Event) -> None:
            self._tell(number, event)
            if self._unheard > UNHEARD_BYTES and isinstance(event, Log):
                self.pool.hold(job)

        try:
            outcome = await self.pool.run(job, pass_on, priority=priority)
        except TowpathError as error:
            outcome = Outcome(str(error))
        self._tell(number, outcome)

    def _forget(self, number: int) -> None:
        _, task = self.jobs.pop(number)
        if task.cancelled():
            self._tell(number, Outcome("Its worker has stopped.", lost=True))
        elif error := task.exception():
            self._tell(number, Outcome(f"Its worker could not start a process: {error}", retryable=True))

    def _tell(self, number: int, message: Event | Outcome) -> None:
        if not self._news:
            asyncio.get_running_loop().call_soon(self._send)
        self._news.append((number, message))

    def _send(self) -> None:
        news, self._news = self._news, []
        if time.monotonic() < self._until:
            self._unheard += len(packed := msgspec.json.encode(news))
            self.worker.log_event(self._topic, (self.id, packed))


async def accept(packed: Packed[Invitation], dask_worker: Worker) -> Pulse:
    # The rest of another version's invitation may have another form.
    if (own := version("towpath")) != (servers := msgspec.json.decode(packed.data)["version"]):
        raise TowpathError(f"It has Towpath {own}, and the server has {servers}.")
    invitation = msgspec.json.decode(packed.data, type=Invitation)
    spool, asked_at = open_spool(invitation.spool, _local_folder(dask_worker)), time.monotonic()
    try:
        await asyncio.wait_for(asyncio.to_thread(spool.get, PROOF_KEY), max(invitation.seconds / 2, 1))
    except (OSError, TowpathError) as error:
        why = error.strerror or "it does not answer" if isinstance(error, OSError) else str(error).rstrip(".")
        raise TowpathError(
            f"It cannot read the spool {invitation.spool.location}: {why}. Set TOWPATH_SPOOL on the server to a bucket,"
            " or to a folder that every worker has at that path."
        ) from None
    invitation.seconds -= time.monotonic() - asked_at
    # One spool has one active server, so the others' jobs are stale, and may hold a port that this one needs.
    for earlier in [each for each in _sessions.values() if each.spool == invitation.spool.location]:
        await earlier.end()
    _sessions[invitation.session] = _Session(dask_worker, invitation)
    return _pulse()


async def renew(renewal: Renewal) -> Pulse:
    session = _Session.named(renewal.session)
    session.lease(renewal.until)
    session.knows_of_leaving, session.was_told_of_leaving = session.was_told_of_leaving, leaving.is_set()
    for number in renewal.cancelled:
        session.cancel(number)
    for number in renewal.stopped:
        session.stop(number)
    session.note_heard(renewal.heard)
    for run in renewal.released:
        session.pool.release_port(run)
    return _pulse()


async def dismiss(name: str) -> None:
    await _Session.named(name).end()


async def run_stages(name: str, jobs: Packed[Jobs]) -> None:
    """One Dask task takes all stages that became ready together, since a task costs more than a short stage."""
    with suppress(Lapsed):
        session = _Session.named(name)
        if tasks := [task for job in _decode_jobs(jobs.data) if (task := session.start(*job))]:
            await asyncio.wait(tasks)


def is_needed() -> bool:
    """Whether it has jobs, or a server does not know yet that it is leaving."""
    return any(session.jobs or not session.knows_of_leaving for session in _sessions.values())


async def end_sessions() -> None:
    for session in list(_sessions.values()):
        await session.end()


def _local_folder(worker: Worker) -> Path:
    return Path(worker.local_directory, "towpath")


def _shared_folders() -> list[str]:
    folders = filter(os.path.isdir, os.environ.get(SHARED, "").split(os.pathsep))
    return sorted({path for each in folders for path in (os.path.abspath(each), os.path.realpath(each))})


def _pulse() -> Pulse:
    return Pulse(time.monotonic(), *machine_load(), _shared_folders(), leaving.is_set())
