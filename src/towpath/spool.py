"""Opaque bytes by key, in a folder that both wings can reach."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from towpath.durable import make_folder, make_folder_unsynced, sync_folder


def work_key(lineage: str, *names: str) -> str:
    """What is under way. It goes when the run completes, and stays for a retry when it fails."""
    return "/".join(("runs", lineage, "work", *names))


def staged_key(lineage: str, *names: str) -> str:
    """Notes of the folders outside the spool in which runs have staged files."""
    return work_key(lineage, "staged", *names)


def outbox_key(lineage: str, run: str, *names: str) -> str:
    """What a run has staged for other systems."""
    return work_key(lineage, "outbox", run, *names)


def stop_key(lineage: str, stage: str, attempt: int) -> str:
    """Exists once a stage that keeps running is asked to end."""
    return work_key(lineage, "stop", f"{attempt}-{sha256(stage.encode()).hexdigest()[:12]}")


def successor_key(lineage: str) -> str:
    """Exists if a real-time stage ends because another version has taken over."""
    return work_key(lineage, "stop", "successor")


def live_reject_key(run: str, number: str, step: str, rows: int) -> str:
    """A real-time stage has no outcome to list its rejects, so their names say what they are."""
    return f"rejects/{run}/live.{number}.{step.encode().hex()}.{rows}.jsonl"


def live_rejects(spool: "Spool", run: str) -> Iterator[tuple[str, str, int]]:
    """The step, key and number of rows of each."""
    for name in spool.names(f"rejects/{run}"):
        match name.split("."):
            case ["live", _, step, rows, "jsonl"]:
                yield bytes.fromhex(step).decode(), f"rejects/{run}/{name}", int(rows)


def result_key(lineage: str, *names: str) -> str:
    return "/".join(("runs", lineage, "results", *names))


def state_key(workflow: str, *names: str) -> str:
    """What steps remember from batch to batch. It never expires."""
    return "/".join(("state", workflow, *names))


def typed_key(rejects: str) -> str:
    """Beside a file of rejected rows: the same rows with their types."""
    return rejects.removesuffix(".jsonl") + ".typed"


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, key: str) -> Path:
        return self.folder / key

    @contextmanager
    def create(self, key: str) -> Iterator[BinaryIO]:
        """The bytes are on disk when the block ends, and gone if it fails."""
        path = self.path(key)
        changed = make_folder_unsynced(path.parent)
        try:
            with path.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
        except BaseException as error:
            if isinstance(error, OSError) and error.errno and not error.filename:
                error.filename = str(self.folder)
            path.unlink(missing_ok=True)
            raise
        for folder in (*changed, path.parent):
            sync_folder(folder)

    def put(self, key: str, content: bytes) -> None:
        with self.create(key) as file:
            file.write(content)

    def get(self, key: str) -> bytes:
        return self.path(key).read_bytes()

    def exists(self, key: str) -> bool:
        return self.path(key).exists()

    def names(self, prefix: str) -> list[str]:
        return sorted(os.listdir(self.path(prefix))) if self.exists(prefix) else []

    def move(self, key: str, new_key: str) -> None:
        make_folder(self.path(new_key).parent)
        self.path(key).rename(self.path(new_key))
        sync_folder(self.path(new_key).parent)

    def remove(self, prefix: str) -> None:
        shutil.rmtree(self.path(prefix), ignore_errors=True)

    def last_change(self, prefix: str) -> float:
        return max((os.stat(folder).st_mtime for folder, _, _ in os.walk(self.path(prefix))), default=0.0)
