"""Which files a path stands for, and whether they have changed."""

import glob
import hashlib
import os
import stat
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from towpath.data.interfaces.base.remote import digest
from towpath.jobs import Look, Sight

Stamp = tuple[int, int, int, int]


def matches(pattern: str) -> list[str]:
    """What exists is no pattern, whatever its name holds."""
    fixed, rest = _split(pattern)
    return sorted(filter(os.path.isfile, _glob(fixed, rest))) if rest.parts else [pattern]


def links(pattern: str) -> list[str]:
    """Those among its matches and on the way to them, also the ones that lead nowhere."""
    fixed, rest = _split(pattern)
    return [each for way in (rest, *rest.parents) if way.parts for each in _glob(fixed, way) if os.path.islink(each)]


def _split(pattern: str) -> tuple[Path, Path]:
    fixed = next(each for each in (Path(pattern), *Path(pattern).parents) if os.path.exists(each))
    return fixed, Path(pattern).relative_to(fixed)


def _glob(folder: Path, pattern: Path) -> list[str]:
    return [os.path.join(folder, each) for each in glob.glob(str(pattern), root_dir=folder, recursive=True)]


def _stamps(paths: list[str]) -> dict[str, Stamp]:
    stamps = {}
    for path in paths:
        with suppress(OSError):
            if stat.S_ISREG((found := os.stat(path)).st_mode):
                # No program can set the last of these, so a copy that keeps its old time is noticed too.
                stamps[path] = found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns
    return stamps


def surface_of(file: str) -> str:
    return digest(_stamps([file]))


def look(pattern: str, job: Look) -> Sight:
    stamps = _stamps(matches(pattern))
    sight = Sight(digest(stamps), bool(stamps))
    if job.read and stamps:
        sight.content = digest({path: _content(path, stamp) for path, stamp in stamps.items()})
        sight.touched = {os.path.realpath(p): s[3] / 1e9 for p, s in stamps.items() if s[3] / 1e9 > job.since}
        if look(pattern, Look([])).surface != sight.surface:
            return Sight("changed while it was read")
    return sight


@lru_cache(maxsize=100_000)
def _content(path: str, stamp: Stamp) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return str(stamp)  # The run that this starts will say why it cannot be read.
