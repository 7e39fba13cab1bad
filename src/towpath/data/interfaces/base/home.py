"""Keeping an interface that opens a file by itself out of Towpath's home, in a run or outside one."""

import os
from functools import cache
from pathlib import Path

from towpath.errors import StepError

_homes: set[Path] = set()


@cache
def keep_out_of(home: Path) -> None:
    """A worker says this before each job."""
    _homes.add(Path(os.path.realpath(home)))


def outside_home(path: str) -> Path:
    """The file's real path."""
    real = Path(os.path.realpath(path))
    if any(map(real.is_relative_to, _homes)):
        raise StepError(f"{path} is inside Towpath's home, which no step may read or write.")
    return real
