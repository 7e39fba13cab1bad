"""A worker process: one job at a time, as lines of JSON on a socket."""

import faulthandler
import logging
import os
import select
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from towpath import imports
from towpath.data.interfaces.base.home import keep_out_of
from towpath.jobs import (
    STOP_SIGNAL,
    Born,
    Deliver,
    Describe,
    Discard,
    ErrorStoreJob,
    InboxJob,
    Job,
    Look,
    Message,
    Outcome,
    Ping,
    Poll,
    Publish,
    RunStage,
    WantsPort,
)
from towpath.processes import signal_others
from towpath.runner import functions, lazy_numpy, resources, staging, watching
from towpath.runner.context import Workplace
from towpath.runner.failures import explain
from towpath.runner.stage import run_stage
from towpath.spool import SpoolPlace, open_spool

_encoder = msgspec.json.Encoder()


def encode(message: Message) -> bytes:
    return _encoder.encode(message) + b"\n"


def main(jobs: socket.socket, output: int, setup: bytes) -> NoReturn:
    os.setsid()
    imports.take_turns()
    lazy_numpy.mend()
    _give_way(True)
    jobs.set_inheritable(False)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    sys.stdout = open(1, "w", buffering=1, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    sys.dont_write_bytecode = True  # Python would miss a quick edit of a user's helper module.
    faulthandler.enable()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    threading.Thread(target=_end_with_control, args=[jobs], daemon=True).start()
    sending = threading.Lock()

    def send(message: Message) -> None:
        with sending:
            jobs.sendall(encode(message))

    home, local_folder, spool = msgspec.json.decode(setup, type=tuple[str, str, SpoolPlace])
    workplace = Workplace(Path(home), open_spool(spool, Path(local_folder)), send)
    signal.signal(STOP_SIGNAL, lambda *_: workplace.stop.set())
    decoder = msgspec.json.Decoder(Job)
    try:
        send(Born(os.getpid()))
        for line in jobs.makefile("rb"):
            job, sockets = decoder.decode(line), []
            if isinstance(job, RunStage) and job.live:
                _give_way(False)  # Its callers are waiting, and this is the worker's last job.
            if isinstance(job, RunStage) and job.live and job.live.address:
                send(WantsPort())
                sockets = [_adopted(each) for each in socket.recv_fds(jobs, 1, 3)[1]]
            outcome = do(job, workplace, sockets)
            with suppress(ValueError):  # A user's code may have closed it.
                sys.stdout.flush()
            send(outcome)
    finally:
        _end_everything()


def _give_way(does: bool) -> None:
    """A worker that wakes with a job would push the server off its core, while that has more jobs to hand out."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH if does else os.SCHED_OTHER, os.sched_param(0))


def _adopted(descriptor: int) -> socket.socket:
    adopted = socket.socket(fileno=descriptor)
    adopted.set_inheritable(False)
    adopted.setblocking(False)
    return adopted


def do(job: Job, workplace: Workplace, sockets: Sequence[socket.socket] = ()) -> Outcome:
    keep_out_of(workplace.home)
    keep_out_of(workplace.spool.private)
    try:
        match job:
            case RunStage():
                return run_stage(job, workplace, sockets)
            case Publish():
                staging.publish(job)
            case Discard():
                staging.discard(job, workplace.spool)
                resources.discard(job, workplace.spool)
            case Deliver():
                resources.deliver(job, workplace.spool)
            case InboxJob():
                from towpath.runner import collecting

                return Outcome(value=collecting.do(job, workplace))
            case ErrorStoreJob():
                from towpath.runner import error_store

                return Outcome(value=error_store.do(job, workplace.spool))
            case Ping():
                return Outcome(value=resources.ping(job))
            case Poll():
                return Outcome(value=resources.poll(job))
            case Look():
                return Outcome(value=[watching.look(path, job) for path in job.paths])
            case Describe():
                return Outcome(value=functions.describe(job.code, job.function))
    except BaseException as error:
        failure = explain(error, job.code if isinstance(job, Describe) else None, with_text=isinstance(job, Describe))
        if failure.log:
            workplace.send(failure.log)
        return Outcome(error=failure.message, retryable=failure.retryable)
    finally:
        workplace.spool.release()
    return Outcome()


def _end_with_control(jobs: socket.socket) -> None:
    hang_up = select.poll()
    hang_up.register(jobs, select.POLLHUP)
    hang_up.poll()
    _end_everything()


def _end_everything() -> NoReturn:
    signal_others(os.getpid(), signal.SIGKILL)
    os.killpg(0, signal.SIGKILL)
    os._exit(0)
