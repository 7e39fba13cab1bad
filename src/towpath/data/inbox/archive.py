"""Moving a source away. Each call may be a repeat of one that was cut at any point."""

import hashlib
import posixpath
from contextlib import closing
from itertools import count
from typing import BinaryIO

from towpath.data.interfaces.base.store import Entry, FileStore
from towpath.jobs import Arrival


def digests(store: FileStore, entry: Entry, *, copy: BinaryIO | None = None, head: int = 0) -> tuple[str, str, int]:
    """Of the content and of its first `head` bytes, and how long it was."""
    whole, start, size = hashlib.sha256(), hashlib.sha256(), 0
    with closing(store.open(entry)) as pieces:
        for piece in pieces:
            whole.update(piece)
            start.update(piece[: max(head - size, 0)])
            size += len(piece)
            if copy:
                copy.write(piece)
    return whole.hexdigest(), start.hexdigest(), size


def has_content(store: FileStore, entry: Entry, file: Arrival) -> bool:
    return entry.size == file.size and digests(store, entry)[0] == file.digest


def move(store: FileStore, file: Arrival, folder: str, *, repeat: bool) -> None:
    """A name that is taken gets a number. Where a move is a copy and a delete, a repeat may find its own copy."""
    stem, dot, extension = file.name.partition(".")
    for number in count(1):
        path = posixpath.join(folder, f"{stem}~{number}{dot}{extension}" if number > 1 else file.name)
        if not (taken := store.stat(path)):
            return store.rename(file.path, path)
        if repeat and has_content(store, taken, file):
            return store.delete(file.path)
    return None
