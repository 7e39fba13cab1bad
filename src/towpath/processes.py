"""A worker leads a session, which holds all that it has started, also what has made a process group of its own."""

import os
import sys
from contextlib import suppress


def others_in_session(leader: int) -> list[int]:
    if sys.platform == "linux":  # Importing psutil would add a twentieth to a small run.
        everyone = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    else:
        import psutil

        everyone = psutil.pids()
    found = []
    for pid in everyone:
        with suppress(OSError):
            if pid != leader and os.getsid(pid) == leader:
                found.append(pid)
    return found


def signal_others(leader: int, number: int) -> None:
    for pid in others_in_session(leader):
        with suppress(OSError):
            os.kill(pid, number)
