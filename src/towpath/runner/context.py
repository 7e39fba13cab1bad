"""The `Step` that a running service is handed."""

import glob
import os
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import polars as pl

from towpath.data.formats import EXTENSIONS
from towpath.data.formats.compression import inner_extension
from towpath.errors import StepError, suggest
from towpath.expressions.globs import glob_takes_in
from towpath.jobs import Call, Health, Log, Look, Message, Outcome, Progress, RunStage, Staged, StepJob, StepReport
from towpath.runner import resources, staging, watching
from towpath.runner.column_needs import ColumnNeeds
from towpath.runner.memory import StepMemory
from towpath.runner.origins import Origins
from towpath.runner.rejects import Rejected, StepRejects
from towpath.runner.spooled_paths import for_any_machine
from towpath.runner.tables import read_table
from towpath.sdk import ORIGIN
from towpath.sdk.step import Given, Intent
from towpath.spool import Spool, result_key, work_key

MAX_CALLS = 100_000
MAX_ATTRIBUTE_BYTES = 256 * 2**10
_PROGRESS_SECONDS = 0.1
_RECORD_FILES = (".dat", ".ber")
"""What `encode` writes has no format that a name could tell."""


@dataclass(frozen=True)
class Workplace:
    home: Path
    spool: Spool
    send: Callable[[Message], None]
    stop: threading.Event = field(default_factory=threading.Event)

    def guard(self, path: str, root: str | None, lineage: str, closed: Sequence[str] = ()) -> Path:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self.spool.path(f"runs/{lineage}")):
            return real
        if real.is_relative_to(self.home):
            raise StepError(f"{path} is inside Towpath's home, which no step may read or write.")
        if real.is_relative_to(self.spool.private) or real.is_relative_to(self.spool.folder):
            raise StepError(f"{path} is inside Towpath's spool, which no step may read or write.")
        if root and not real.is_relative_to(root := os.path.realpath(root)):
            raise StepError(f"{path} is outside the data root. An admin can define a resource for it.")
        if root and any(part.startswith(".") for part in real.relative_to(root).parts):
            raise StepError(f"{path} is hidden, as settings and keys are. An admin can define a resource for it.")
        if root and real.suffix.lower() == ".properties":
            raise StepError(f"{path} may hold external references. An admin can define a resource for it.")
        if root and real.suffix.lower() in (".pem", ".key"):
            raise StepError(f"{path} may hold a key. An admin can define a resource for it.")
        if root and any(_stands_for(pattern, real) for pattern in closed):
            raise StepError(f"{path} belongs to a resource with an `allow`. Use that resource in place of the path.")
        return real


@dataclass
class StageContext:
    job: RunStage
    workplace: Workplace
    outcome: Outcome = field(default_factory=Outcome)
    origins: Origins = field(default_factory=Origins)
    cleanup: ExitStack = field(default_factory=ExitStack)
    column_needs: ColumnNeeds | None = None

    def name(self, *parts: str) -> str:
        """A file name that belongs to this attempt alone."""
        unique = sha256("\0".join((self.job.stage, *parts)).encode()).hexdigest()[:12]
        return f"{self.job.run}-{self.job.attempt}-{unique}"

    def scratch(self, *parts: str) -> Path:
        folder = self.workplace.spool.scratch(work_key(self.job.lineage, "scratch", self.name(*parts)))
        self.cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        return folder


class CurrentCall(threading.local):
    """Row-wise calls run side by side. Each keeps its rejects, so that they are stored in the order of the rows."""

    rejects: list[Rejected] | None = None
    origins: pl.Series | None = None

    def __init__(self) -> None:
        self.arrived: dict[int, pl.DataFrame] = {}
        """By input, the batch that came last."""


class RunningStep:
    def __init__(self, job: StepJob, stage: StageContext) -> None:
        self.job, self.context = job, stage
        self.id, self.inputs = job.id, job.inputs
        self.run_id, self.attempt, self.dry_run = stage.job.run, stage.job.attempt, stage.job.dry_run
        self.audience = stage.job.audience
        self.sample = stage.job.sample if not job.inputs and job.outputs == [""] else None
        self.result = StepReport("cancelled")
        self.calls: list[Call] = []
        self.current = CurrentCall()
        self._progress_sent = time.monotonic()
        self._fraction: float | None = None

    @property
    def idempotency_key(self) -> str:
        return f"{self.context.job.key}:{self.id}"

    @cached_property
    def given(self) -> Given | None:
        place, spool = self.job.given, self.context.workplace.spool
        if place is None or place.also_own_place:
            return None
        rows = read_table(place.table, spool, self.context.origins) if place.table is not None else None
        if not place.key:
            return Given(place.name, place.path, rows)
        return Given(place.name, str(spool.path(place.key) if self.inputs else spool.fetch(place.key)), rows)

    @cached_property
    def scratch(self) -> Path:
        return self.context.scratch(self.id)

    @property
    def lasting(self) -> Path:
        home = self.context.workplace.home  # A worker on another machine has none.
        (folder := home / "lasting" if home.is_dir() else Path.home() / ".towpath-lasting").mkdir(0o700, exist_ok=True)
        return folder

    @cached_property
    def rejects(self) -> StepRejects:
        return StepRejects(self)

    @cached_property
    def state(self) -> StepMemory:
        return StepMemory(self)

    @property
    def stopping(self) -> bool:
        return self.context.workplace.stop.is_set()

    def health(self, healthy: bool) -> None:
        self.context.workplace.send(Health(bool(healthy)))

    def log(self, message: str, *, level: str = "info") -> None:
        self.context.workplace.send(Log(str(message), self.id, str(level)))

    def report(self, **attributes: Any) -> None:
        encoded = msgspec.json.encode(self.result.attributes | attributes)
        if len(encoded) > MAX_ATTRIBUTE_BYTES:
            raise StepError(f"A step may report {MAX_ATTRIBUTE_BYTES >> 10} kB. Return larger results as rows.")
        self.result.attributes = msgspec.json.decode(for_any_machine(encoded, self.context.workplace.spool))

    def keep(self, name: str, value: Any) -> None:
        key = result_key(self.context.job.lineage, self.context.name(self.id, "kept", name) + ".json")
        self.context.workplace.spool.put(key, msgspec.json.encode(value))
        self.result.kept[name] = key

    def progress(self, fraction: float | None) -> None:
        self._fraction = self._fraction if fraction is None else float(fraction)
        if (now := time.monotonic()) - self._progress_sent > _PROGRESS_SECONDS:
            self._progress_sent = now
            self.context.workplace.send(Progress(self.id, self._fraction, self.result.rows_out or 0))

    def call(self, item: Any = None, *, file: str | None = None, row: int | None = None) -> None:
        if len(self.calls) >= MAX_CALLS:
            raise StepError(f"`for_each` may start {MAX_CALLS:,} runs. Let each run handle more.")
        self.calls.append(Call(item, file, row))

    def dropped(self, count: int) -> None:
        self.result.filtered += count

    def origin(self, source: str, unit: str = "row") -> int:
        return self.context.origins.register((source, unit))

    def reject(self, rows: pl.DataFrame, bad: pl.Series | pl.Expr, *, column: str | None, reason: str) -> pl.DataFrame:
        mask = (bad if isinstance(bad, pl.Series) else rows.with_columns(bad.alias(ORIGIN))[ORIGIN]).fill_null(False)
        if not mask.any():
            return rows
        origins = rows[ORIGIN] if ORIGIN in rows.columns else self.current.origins
        if origins is None or len(origins) != rows.height:
            origins = pl.repeat(None, rows.height, dtype=pl.UInt64, eager=True)
        elif ORIGIN not in rows.columns:
            self.current.origins = origins.filter(~mask)
        self.rejects.add(origins.filter(mask), rows.filter(mask), column, reason)
        return rows.filter(~mask)

    def unused_columns(self, names: Sequence[str]) -> Collection[str]:
        return needs.unused(self.job, names) if (needs := self.context.column_needs) else ()

    def reject_record(self, origin: int, text: str, reason: str, layout: dict[str, Any] | None = None) -> None:
        self.rejects.add_record(origin, text, reason, layout or {})

    def store_rejects(self, rejects: Rejected) -> None:
        self.rejects.store(rejects)

    def files(self, pattern: str) -> list[Path]:
        if self.job.given and self.job.given.key and self.given and pattern == self.given.path:
            return [Path(pattern)]
        root = self.job.paths.get(pattern)
        pattern = os.path.join(self.job.base, pattern)
        self.guard(pattern, root)
        for link in watching.links(pattern) if self.context.job.shared else ():
            self._require_shared(link)
        if os.path.isdir(pattern):
            raise StepError(f"{pattern} is a folder. Name a file, or several with a glob such as *.csv.")
        self.context.outcome.sources[pattern] = watching.look(pattern, Look([])).surface
        found = {str(self.guard(each, root)): each for each in watching.matches(pattern)}
        if self.dry_run:
            spool = self.context.workplace.spool
            for written in spool.entries(work_key(self.context.job.lineage, "dry")):
                spool.fetch(written.key)
            found |= {
                each.removeprefix(self._rehearsals): each
                for each in watching.matches(self._rehearsals + os.path.realpath(pattern))
            }
        if not found:
            raise StepError(_missing(Path(pattern)), retryable=True)
        return [Path(each) for each in sorted(found.values(), key=lambda each: each.removeprefix(self._rehearsals))]

    @property
    def _rehearsals(self) -> str:
        return str(self.context.workplace.spool.path(work_key(self.context.job.lineage, "dry")))

    def guard(self, path: str, root: str | None) -> Path:
        self._require_shared(path)
        return self.context.workplace.guard(path, root, self.context.job.lineage, self.job.closed)

    def _require_shared(self, path: str) -> None:
        """Beyond a link that leaves the shared folders, a worker has other files than the server, or none."""

        def is_shared(place: str) -> bool:
            return any(map(Path(place).is_relative_to, self.context.job.shared))

        if is_shared(os.path.normpath(path)) and not is_shared(os.path.realpath(path)):
            raise StepError(f"{path} leads out of the worker's shared folders. Give the step `worker: local`.")

    @contextmanager
    def stage(self, path: str) -> Iterator[BinaryIO]:
        job, spool = self.context.job, self.context.workplace.spool
        real = self.guard(os.path.join(self.job.base, path), self.job.paths.get(path))
        staging.require_linked_folders(os.path.join(self.job.base, path))
        # A Python file in the data root could be imported by an admin's code.
        if self.job.paths.get(path):
            require_data_name(real.name)
        opened: AbstractContextManager[BinaryIO]
        if real.is_relative_to(spooled := spool.path("")):
            opened = spool.create(str(real.relative_to(spooled)))
        else:
            name = self.context.name(self.id, str(len(self.context.outcome.staged)))
            staged = Staged(self.id, str(staging.check_destination(real) / f".towpath-{name}.tmp"), str(real))
            if self.dry_run:
                self.log(f"A real run would write {real}.")
                key = work_key(job.lineage, "dry") + str(real)
                opened = spool.create(key) if job.rehearse else Path(os.devnull).open("wb")  # noqa: SIM115
            else:
                if job.queue:
                    staging.refuse_existing(staged.path)
                self.context.outcome.staged.append(staged)
                opened = staging.stage(staged, spool, job.lineage)
        with opened as file:
            yield file

    def intend(self, address: str, *, replaces: bool) -> AbstractContextManager[Intent]:
        job, name = self.context.job, self.context.name(self.id, "intent")
        self.context.outcome.staged.append(staged := Staged(self.id, name, address, remote=True, adds=not replaces))
        return resources.stage(staged, self.idempotency_key, self.context.workplace.spool, job)

    def saw(self, address: str, surface: str) -> None:
        self.context.outcome.remote_sources[f"{self.id} {address}"] = address, surface


def _stands_for(pattern: str, file: Path) -> bool:
    pattern = os.path.realpath(pattern)
    return pattern == str(file) or glob_takes_in(pattern, str(file))


def require_data_name(name: str) -> None:
    if inner_extension(name) not in chain(_RECORD_FILES, *EXTENSIONS.values()):
        raise StepError(f"{name} is not named as a data file. An admin can define a resource for it.")


def _missing(path: Path) -> str:
    if glob.has_magic(path.name):
        return f"No file matches {path}."
    hint = suggest(path.name, os.listdir(path.parent)[:5000] if path.parent.is_dir() else ())
    return f"There is no file {path}.{hint if 'Did you mean' in hint else ''}"
