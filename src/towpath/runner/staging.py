"""Output files: written under a hidden name beside their place, then published by a rename or discarded."""

import errno
import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from towpath.durable import make_folder, naming_in, sync_folder
from towpath.errors import OUTPUT_GONE, StepError, absent_folder, existing_output
from towpath.jobs import Discard, Publish, Staged
from towpath.spool import Spool, staged_key

_WRITEBACK_SECONDS = 0.02
_WRITEBACK_BYTES = 16 << 20


def require_linked_folders(path: str) -> None:
    """A link to nowhere is mostly a drive that is not mounted. Nobody would find rows in a folder made in its place."""
    folder = os.path.dirname(path)
    while folder and not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    if folder and not os.path.exists(folder):
        raise StepError(f"{folder} is a link to {os.readlink(folder)}, which is not there.", retryable=True)


def check_destination(path: Path) -> Path:
    """Return the nearest folder that exists. The missing ones are made on publishing, so a failed run leaves none."""
    if path.exists() and not path.is_file():
        raise StepError(f"{path} is {'a folder' if path.is_dir() else 'no ordinary file'}. Name a file to write.")
    folder = next(parent for parent in path.parents if parent.exists())
    if not folder.is_dir():
        raise StepError(f"{path} cannot be written, because {folder} is not a folder.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise StepError(f"There is no permission to write {path}.", retryable=True)
    return folder


@contextmanager
def stage(staged: Staged, spool: Spool, lineage: str) -> Iterator[BinaryIO]:
    temporary, path = Path(staged.temporary), Path(staged.path)
    # Noted first, so that it is found again even if this worker is killed.
    folder = os.fsencode(temporary.parent)
    if not spool.exists(note := staged_key(lineage, sha256(folder).hexdigest()[:24])) or not spool.get(note):
        spool.put(note, folder)
    try:
        with temporary.open("xb") as file:
            _inherit_access(file, path)
            with writing_back(file, read_soon=False):
                yield file
            file.flush()
            os.fsync(file.fileno())
        sync_folder(temporary.parent)
    except BaseException as error:
        if isinstance(error, OSError) and error.filename in (None, staged.temporary):
            # Some formats write to the home's scratch space too.
            elsewhere = error.errno == errno.ENOSPC and shutil.disk_usage(temporary.parent).free > 2**24
            error.filename = str(spool.private) if elsewhere else staged.path
        temporary.unlink(missing_ok=True)
        raise


def _inherit_access(file: BinaryIO, replaced: Path) -> None:
    """Replacing a file must not open it up to more readers."""
    with suppress(FileNotFoundError):
        before = replaced.stat()
        with suppress(PermissionError):
            os.fchown(file.fileno(), before.st_uid if os.geteuid() == 0 else -1, before.st_gid)
        os.fchmod(file.fileno(), stat.S_IMODE(before.st_mode) & 0o777)


@contextmanager
def writing_back(file: BinaryIO, *, read_soon: bool) -> Iterator[None]:
    """Let the disk work while rows are still coming, so that the final sync has little left to do."""
    done, errors = threading.Event(), list[OSError]()

    def write_back() -> None:
        synced = 0
        try:
            while not done.wait(_WRITEBACK_SECONDS):
                if (size := os.fstat(file.fileno()).st_size) < synced + _WRITEBACK_BYTES:
                    continue
                synced = size
                os.fsync(file.fileno())
                if hasattr(os, "posix_fadvise") and not read_soon:
                    # Reusing these pages is cheaper than clearing new ones, and leaves others' cached files alone.
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        except OSError as error:
            errors.append(error)  # The kernel reports a failed write only once.

    thread = threading.Thread(target=write_back)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if errors:
        raise errors[0]


def refuse_existing(path: str) -> None:
    if os.path.lexists(path):
        raise existing_output(path)


def _is_waiting(temporary: Path) -> bool:
    """A folder that cannot be seen, as on a drive that is down, does not tell that the file has been renamed."""
    try:
        return bool(temporary.lstat())
    except FileNotFoundError:
        if not temporary.parent.is_dir():
            raise absent_folder(temporary.parent) from None
        return False


def publish(job: Publish, *, replaces: bool = True) -> None:
    """Renaming consumes what was staged, so doing it again changes nothing."""
    waiting = [file for file in job.files if _is_waiting(Path(file.temporary))]
    if len(waiting) < len(job.files) and not job.repeat:
        raise StepError(f"{OUTPUT_GONE} Retry the run." if replaces else OUTPUT_GONE)
    for file in waiting:
        check_destination(Path(file.path))
        make_folder(Path(file.path).parent)
    for file in waiting:
        with nullcontext() if replaces else naming_in(Path(file.path).parent):
            if not replaces:
                refuse_existing(file.path)
            os.replace(file.temporary, file.path)
    for folder in {Path(file.path).parent for file in job.files}:
        sync_folder(folder)


def discard(job: Discard, spool: Spool) -> None:
    for folder in filter(None, (spool.get(staged_key(job.lineage, n)) for n in spool.names(staged_key(job.lineage)))):
        for temporary in Path(os.fsdecode(folder)).glob(f".towpath-{job.run}-*.tmp"):
            temporary.unlink(missing_ok=True)
