"""The ids of runs, which sort by time."""

import os
import time

_BASE32 = "0123456789abcdefghjkmnpqrstvwxyz"
_last_id = 0


def id_at(moment: float, noise: int = 0) -> str:
    number = max(0, int(moment * 1000)) << 30 | noise
    return _spelled(min(number, 2**75 - 1))


def new_run_id() -> str:
    """Milliseconds, then noise. Ids of one process always rise."""
    global _last_id
    _last_id = max(int(time.time() * 1000) << 30 | int.from_bytes(os.urandom(4)) >> 3, _last_id + 1)
    return _spelled(_last_id)


def _spelled(number: int) -> str:
    return "".join([_BASE32[number >> shift & 31] for shift in range(70, -1, -5)])
