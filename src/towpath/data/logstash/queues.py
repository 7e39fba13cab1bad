"""The folders in which Logstash keeps the events that it has taken from Kafka, until they are delivered."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from towpath.durable import make_folder


@contextmanager
def claimed_queue(folder: Path) -> Iterator[Path]:
    """One that a crash has left, or else a new one. A new version starts while the old one still has its own."""
    make_folder(folder)
    left = sorted(each.name for each in folder.iterdir() if each.is_dir())
    for name in chain(left, map(str, count())):
        with (folder / f"{name}.lock").open("ab") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            make_folder(folder / name)
            yield folder / name
            return
