"""The control side of `towpath.runner.zygote`. It imports next to nothing, so a command can start it first."""

import os
import socket
import struct
import sys
from contextlib import suppress

# Each batch should reuse the memory of the one before. By default, glibc and Polars' jemalloc hand it back to the
# kernel, or keep it for one thread, and the page faults cost a tenth to a half of a large run.
_REUSED_BYTES = 32 << 20
"""Above the size of a chunk of text. A larger block is a whole table's, and keeping it would only raise the peak."""
_ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": str(_REUSED_BYTES),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "_RJEM_MALLOC_CONF": f"dirty_decay_ms:3000,narenas:{os.cpu_count() or 2},oversize_threshold:{_REUSED_BYTES}",
}
_RESTING_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "4"}
"""Its threads would spin for a tenth of a second once NumPy is imported."""
NO_PLUGINS = {"PYDANTIC_DISABLE_PLUGINS": "__all__"}
"""Pydantic would read every installed package's metadata in search of them, and show them each secret setting."""
_SETTINGS = _ALLOCATOR | _RESTING_BLAS | NO_PLUGINS
_started_early: "list[Zygote]" = []


def start_early() -> None:
    """Let it import Polars while this process imports everything else."""
    _started_early.append(Zygote())


def take() -> "Zygote":
    return _started_early.pop() if _started_early else Zygote()


class Zygote:
    def __init__(self) -> None:
        self._control, theirs = socket.socketpair()
        self._leases, their_leases = socket.socketpair()
        self._leases.setblocking(False)
        with theirs, their_leases:
            theirs.set_inheritable(True)
            their_leases.set_inheritable(True)
            self.pid = os.posix_spawn(
                sys.executable,
                [sys.executable, "-P", "-m", "towpath.runner.zygote", str(theirs.fileno()), str(their_leases.fileno())],
                # Secrets reach a worker in the job that needs them, and in no other way.
                {name: value for name, value in os.environ.items() if not name.startswith("TOWPATH_")} | _SETTINGS,
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                ],
                # Ctrl-C must reach only the command, which then cancels in good order.
                setsid=True,
            )

    def fork(self, jobs: socket.socket, output: int, workplace: bytes) -> None:
        socket.send_fds(self._control, [len(workplace).to_bytes(4)], [jobs.fileno(), output])
        self._control.sendall(workplace)

    def lease(self, until: float) -> None:
        with suppress(OSError):
            self._leases.send(struct.pack("d", until))

    def close(self) -> None:
        self._control.close()
        self._leases.close()
        with suppress(ChildProcessError):
            os.waitpid(self.pid, os.WNOHANG)
