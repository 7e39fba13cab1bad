"""Taking turns on a file. DuckDB lets in one writer or several readers, and fails whoever comes next."""

import fcntl
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import duckdb

from towpath.data import locked_duckdb
from towpath.data.locked_duckdb import quoted
from towpath.errors import StepError

_MEGABYTES_A_THREAD = 125
"""DuckDB's own minimum."""


@contextmanager
def opened(
    file: Path, *, writing: bool, memory_mb: int, patience: float, scratch: Path | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """The file is the default catalog. Whoever holds it must not wait for another job on it.

    Towpath's own jobs are waited for as long as they take; another program, for `patience` seconds.
    """
    if writing:
        file.parent.mkdir(parents=True, exist_ok=True)
    folder = (
        _spill_beside(file) if writing and not scratch else tempfile.TemporaryDirectory("", "towpath-duckdb-", scratch)
    )
    with _turn(file, writing), folder as spill:
        path, name = str(file).replace("'", "''"), quoted(catalog_of(file))
        threads = max(1, min(os.cpu_count() or 1, memory_mb // _MEGABYTES_A_THREAD))
        setup = f"ATTACH '{path}' AS {name} (TYPE duckdb{'' if writing else ', READ_ONLY'}); USE {name}"
        with closing(_connect(file, Path(spill), memory_mb, f"SET threads = {threads}; {setup}", patience)) as database:
            yield database


def catalog_of(file: Path) -> str:
    """The name that DuckDB itself would give it, which the file's views may use."""
    name = file.name.lstrip(".").partition(".")[0]
    return f"{name}_db" if name.lower() in ("", "main", "temp", "system", "memory") else name


def is_awaited(file: Path) -> bool:
    """For whoever holds it: whether another job waits for its turn."""
    with ExitStack() as held:
        try:
            fcntl.flock(_lock_file(file, "gate", held), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


@contextmanager
def _spill_beside(file: Path) -> Iterator[str]:
    """Always the same folder, so that a writer clears up after one that was killed."""
    folder = file.with_name(f".{file.name}.spill")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        yield str(folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _turn(file: Path, writing: bool) -> Iterator[None]:
    # Readers pass a gate that a waiting writer keeps shut, but only for a moment: the reader that the writer waits
    # for may itself be waiting for this one, as when a step joins two tables of the file.
    with ExitStack() as held:
        try:
            gate, room = (_lock_file(file, ending, held) for ending in ("gate", "lock"))
        except OSError:
            if writing:
                raise
            yield  # In a folder that we cannot write, none of our jobs is a writer.
            return
        if writing:
            fcntl.flock(gate, fcntl.LOCK_EX)
        else:
            _linger_at(gate)
        fcntl.flock(room, fcntl.LOCK_EX if writing else fcntl.LOCK_SH)
        fcntl.flock(gate, fcntl.LOCK_UN)
        yield


def _lock_file(file: Path, ending: str, held: ExitStack) -> int:
    descriptor = os.open(file.with_name(f".{file.name}.{ending}"), os.O_RDONLY | os.O_CREAT, 0o666)
    held.callback(os.close, descriptor)
    return descriptor


def _linger_at(gate: int, seconds: float = 5) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            fcntl.flock(gate, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return
        except BlockingIOError:
            time.sleep(0.02)


def _connect(file: Path, spill: Path, memory_mb: int, setup: str, patience: float) -> duckdb.DuckDBPyConnection:
    deadline = time.monotonic() + patience
    while True:
        try:
            return locked_duckdb.connect(spill, memory_mb, setup=setup)
        except duckdb.Error as error:
            if not re.search(r"set lock|file handle conflict", str(error)):
                what = f"{file} cannot be opened. Check that it is a DuckDB file, of this version or an earlier one"
                raise StepError(f"{what}, and its permissions.") from None
            if time.monotonic() > deadline:
                what = f"Another program has had {file} open for longer than `timeout`. Close it there."
                raise StepError(what, retryable=True) from None
            time.sleep(0.05)
