"""Telling whether a local file is still being written."""

import fcntl
import os
import signal
import time


def quiet_seconds(path: str) -> float:
    """Below 0 while a process has it open for writing, and 0 where the system cannot say, as on a network drive."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return 0
    try:
        with open(path, "rb", buffering=0) as file:
            # The kernel refuses a lease while there is a writer. One who comes meanwhile sends us a signal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            return max(time.time() - os.fstat(file.fileno()).st_ctime, 0)
    except BlockingIOError:
        return -1 if _has_a_disk(path) else 0
    except OSError:
        return 0


def _has_a_disk(path: str) -> bool:
    """A network drive refuses a lease for reasons of its own."""
    import psutil

    mounts = (each for each in psutil.disk_partitions(all=True) if (path + "/").startswith(each.mountpoint))
    return not max(mounts, key=lambda each: len(each.mountpoint)).fstype.startswith(("nfs", "cifs", "smb"))
