"""The jobs on the place that `collect` takes from."""

import os
import posixpath
import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace
from pydantic import ValidationError

from towpath.data.inbox import archive
from towpath.data.inbox.settings import CollectSettings, number_group
from towpath.data.inbox.writers import quiet_seconds
from towpath.data.interfaces import explain_settings, reach
from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.base.store import Entry, FileStore
from towpath.data.interfaces.file import LocalFiles
from towpath.definitions.fields import seconds
from towpath.durable import naming_in, sync_folder
from towpath.errors import StepError
from towpath.jobs import Arrival, InboxJob, Listing, Publish, Remainder, Rules, Settle, Take
from towpath.runner import staging, watching
from towpath.runner.context import Workplace, require_data_name
from towpath.spool import work_key

_UNDER_WAY = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
"""What upload programs call a file until they are done."""
_SETTLE = {"file": 2.0, "s3": 0.0}
_SETTLE_ELSEWHERE = 15.0


def do(job: InboxJob, workplace: Workplace) -> Any:
    if isinstance(job, Settle):
        files = [each for batch in job.batches for each in batch.staged if not each.remote]
        staging.publish(Publish(files, job.repeat), replaces=False)
    inbox = _Inbox(job, workplace)
    with inbox.place.store() as store:
        if isinstance(job, Settle):
            return inbox.put_away(store, job)
        return inbox.take(store, job) if isinstance(job, Take) else Listing(inbox.rules(), inbox.survey(store))


class _Inbox:
    def __init__(self, job: InboxJob, workplace: Workplace) -> None:
        self._job, self._workplace = job, workplace
        try:
            self._settings = CollectSettings.model_validate(job.settings)
        except ValidationError as error:
            raise explain_settings(error) from None
        self.place = cast(LocalFiles, reach(vars(self._settings)))
        self._interface = (self._settings.resource or {}).get("interface", "file")
        self._is_local, self._pattern = self._interface == "file", self.place.settings.path
        for path, root in job.paths.items():
            workplace.guard(path, root, job.lineage, job.closed)

    def rules(self) -> Rules:
        own = self._settings
        return Rules(
            self.place.address,
            settle=seconds(own.settle) if own.settle else _SETTLE.get(self._interface, _SETTLE_ELSEWHERE),
            parallel=own.parallel,
            sets_aside=own.on_bad_file == "set_aside" or bool(own.set_aside),
            duplicates_within=seconds(own.duplicates_within) if own.duplicates == "skip" else 0,
            stops_at_gap=own.on_gap == "stop",
            first_sequence=own.first_sequence,
            digits=own.digits,
        )

    def survey(self, store: FileStore) -> list[Arrival]:
        own = self._settings
        pattern, targets = posixpath.normpath(self._pattern), filter(None, (own.archive, own.set_aside))
        folders = tuple(posixpath.normpath(each) + "/" for each in targets)
        if posixpath.normpath(posixpath.dirname(pattern).removesuffix("**")) + "/" in folders:
            raise StepError("It would move files to the folder that it collects from. Name another, such as `done`.")
        folders = tuple(each for each in folders if not pattern.startswith(each))
        unfinished = tuple(each for each in _UNDER_WAY if not self._pattern.endswith(each))
        files = [
            self._arrival(entry)
            for entry in (self._local_entries(store) if self._is_local else store.find(self._pattern))
            if not (posixpath.normpath(entry.path).startswith(folders) or entry.path.endswith(unfinished))
        ]
        by_name = (own.order or ("name" if own.numbered else "oldest")) == "name"
        return sorted(files, key=lambda file: (0 if by_name else file.modified, _naturally(file.path)))

    def _local_entries(self, store: FileStore) -> list[Entry]:
        if os.path.isdir(self._pattern):
            raise StepError(f"{self._pattern} is a folder. Name its files with a glob, as in {self._pattern}/*.csv.")
        paths, root = watching.matches(self._pattern), self._job.paths.get(self._pattern)
        for path in paths:
            if root or os.path.islink(path) or "**" in self._pattern:
                self._workplace.guard(path, root, self._job.lineage, self._job.closed)
            if root:
                require_data_name(os.path.basename(path))
            if not path.isascii() and path != path.encode(errors="replace").decode():
                raise StepError(f"The name {path!a} is not UTF-8. Rename the file.")
        return list(filter(None, map(store.stat, paths)))

    def _surface(self, entry: Entry) -> str:
        if self._is_local:
            return watching.surface_of(entry.path)
        return digest((entry.path, entry.size, entry.version or entry.modified))

    def _arrival(self, entry: Entry) -> Arrival:
        file = Arrival(posixpath.basename(entry.path), entry.path, entry.size, entry.modified, self._surface(entry))
        file.quiet = quiet_seconds(entry.path) if self._is_local else 0
        if self._settings.numbered and (match := re.search(self._settings.numbered, file.name)):
            digits = match[number_group(match.re) or 0] or ""
            file.number = (match.groupdict().get("series") or "", digits) if digits.isdecimal() else None
        return file

    def take(self, store: FileStore, job: Take) -> list[Arrival]:
        taken: list[Arrival] = []
        for file in job.files:
            # Trouble with a later file is told when that one is at the front.
            try:
                if not (copy := self._take(store, file, job)):
                    break
            except Exception as error:
                if not (taken or isinstance(error, FileNotFoundError)):
                    raise
                break
            taken.append(copy)
        return taken

    def _take(self, store: FileStore, file: Arrival, job: Take) -> Arrival | None:
        if not (entry := self._entry_if_unchanged(store, file)):
            return None
        folder = job.keep_in or (None if self._is_local else work_key(job.lineage, "taken", file.surface))
        key, (length, earlier) = folder and f"{folder}/{file.name}", file.before or (0, "")
        with self._workplace.spool.create(key) if key else nullcontext() as copy:
            whole, start, size = archive.digests(store, entry, copy=copy, head=length)
        if size != file.size or not self._entry_if_unchanged(store, file):
            return None
        return replace(file, digest=whole, key=key, has_grown=0 < length < size and start == earlier)

    def _entry_if_unchanged(self, store: FileStore, file: Arrival) -> Entry | None:
        entry = store.stat(file.path)
        if entry and not self._is_local and entry.size == file.size:
            return entry  # A listing may tell the time otherwise than a look at one file does.
        return entry if entry and self._surface(entry) == file.surface else None

    def put_away(self, store: FileStore, job: Settle) -> list[str]:
        gone = [batch.source.path for batch in job.batches if batch.source and self._put_away(store, batch, job.repeat)]
        if self._is_local:
            targets = filter(None, (self._settings.archive, self._settings.set_aside) if gone else ())
            for folder in filter(os.path.isdir, dict.fromkeys([*targets, *map(os.path.dirname, gone)])):
                sync_folder(Path(folder))
        return gone

    def _put_away(self, store: FileStore, batch: Remainder, repeat: bool) -> bool:
        own, file = self._settings, batch.source
        folder = (own.set_aside if batch.is_bad else None) or own.archive
        if file is None or not (folder or own.delete):
            return False
        if not (entry := store.stat(file.path)):
            return True
        if self._surface(entry) != file.surface and not archive.has_content(store, entry, file):
            return False  # Another file has come under the same name.
        if folder:
            with naming_in(Path(folder)) if self._is_local else nullcontext():
                archive.move(store, file, folder, repeat=repeat)
        else:
            store.delete(file.path)
        return True


def _naturally(path: str) -> list[tuple[str, int]]:
    """So that 9 goes before 10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,100})", path)]
