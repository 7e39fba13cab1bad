"""A process that has done the imports and forks workers on request, so that a new one costs milliseconds.

It must never run a Polars query: a fork after one hangs. When its socket closes, or its lease runs out, it ends every
worker.
"""

import gc
import math
import os
import select
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from towpath.processes import signal_others

_IDLE_SECONDS = 10
"""By then a short command has ended, and a server's later workers may as well start warm."""
_SLOW_AND_RARE = ("towpath.services.elastic",)


def serve(control: socket.socket, leases: socket.socket) -> NoReturn:
    gc.disable()
    from towpath.jobs import Died
    from towpath.runner import worker

    unloaded = _preload(control)
    gc.freeze()
    gc.set_threshold(50_000)  # Batches of rows as objects are many, and hold no cycles.
    gc.enable()
    woken, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    workers: dict[int, socket.socket] = {}
    leased_until, idle_at = math.inf, time.monotonic() + _IDLE_SECONDS
    try:
        while True:
            due = min((each for each in (leased_until, idle_at) if each > time.monotonic()), default=math.inf)
            patience = None if due == math.inf else max(due - time.monotonic(), 0)
            ready = select.select([control, woken, leases], [], [], patience)[0]
            if leases in ready and (renewals := leases.recv(2**16)):
                [leased_until] = struct.unpack("d", renewals[-8:])
            for pid in workers if (has_lapsed := time.monotonic() >= leased_until) else ():
                _end_group(pid)
            if unloaded and time.monotonic() >= idle_at:
                _import_until_asked(unloaded, control)
                gc.freeze()
            if woken in ready:
                woken.recv(4096)
                while workers and (ended := os.waitpid(-1, os.WNOHANG))[0]:
                    _end_group(ended[0])
                    with workers.pop(ended[0]) as jobs, suppress(OSError):
                        jobs.sendall(b"\n" + worker.encode(Died(os.waitstatus_to_exitcode(ended[1]))))
            if control in ready:
                size, descriptors, _, _ = socket.recv_fds(control, 4, 2)
                if not size:
                    break
                workplace = control.recv(int.from_bytes(size), socket.MSG_WAITALL)
                jobs, idle_at = socket.socket(fileno=descriptors[0]), time.monotonic() + _IDLE_SECONDS
                if has_lapsed:
                    jobs.close()
                    os.close(descriptors[1])
                    continue
                if (pid := os.fork()) == 0:
                    signal.set_wakeup_fd(-1)
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    for inherited in (control, leases, woken, wake, *workers.values()):
                        inherited.close()
                    workers.clear()
                    worker.main(jobs, descriptors[1], workplace)
                os.close(descriptors[1])
                workers[pid] = jobs
    finally:
        for pid in workers:
            _end_group(pid)
        os._exit(0)


def _preload(control: socket.socket) -> list[str]:
    """Do once what most jobs would each begin with, but keep nobody waiting for a service that they may not need."""
    import_module("towpath.data.formats.csv")
    from towpath.runner import functions
    from towpath.services import files

    files.From.model_rebuild()
    files.To.model_rebuild()
    modules = [each for each in (*functions.builtin_families(), "polars_hash") if each not in _SLOW_AND_RARE]
    _import_until_asked(modules, control)
    return modules


def _import_until_asked(modules: list[str], control: socket.socket) -> None:
    while modules and not select.select([control], [], [], 0)[0]:
        import_module(modules.pop(0))


def _end_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
    signal_others(leader, signal.SIGKILL)


if __name__ == "__main__":
    serve(*(socket.socket(fileno=int(each)) for each in sys.argv[1:]))
