"""Where a deployment's rows stay. Unlike a run's, its writes only ever add to what is there."""

import os
import posixpath
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import Any

import polars as pl

from towpath.data.formats.compression import inner_extension
from towpath.data.interfaces import reach
from towpath.data.interfaces.base.contract import Interface
from towpath.data.interfaces.base.file_content import check_name, write_content
from towpath.data.interfaces.base.remote import Remote
from towpath.data.interfaces.base.remote_files import RemoteFiles
from towpath.data.interfaces.file import LocalFiles
from towpath.durable import replacing
from towpath.errors import StepError
from towpath.jobs import Rejected
from towpath.runner.context import require_data_name
from towpath.runner.invocation import Invocation
from towpath.runner.realtime.appending import Appender, appendable_format
from towpath.runner.realtime.step import COLUMN, IS_RECORD, REASON, LiveStep
from towpath.runner.rejects import reject_file, rejected
from towpath.runner.staging import check_destination, require_linked_folders
from towpath.sdk import ORIGIN
from towpath.sdk.step import KEEPS_FILES, Intent
from towpath.spool import live_reject_key, typed_key, work_key

Publish = Callable[[], None]


class Sink(ABC):
    has_columns = True
    """Rows with other columns or types need a write of their own."""
    overlaps = False
    """Several writes may be under way at once."""

    def __init__(self, step: LiveStep) -> None:
        self.step, self._turn = step, threading.Lock()

    @contextmanager
    def staged(self, batches: list[pl.DataFrame]) -> Iterator[Publish]:
        """Nobody sees the rows until the function is called, and they are durable when it returns."""
        batches = self._gathered(batches)
        runs = [[rows] for rows in batches] if self.has_columns else [batches]
        with ExitStack() as staging:
            yield partial(self._publish, [staging.enter_context(self._staged(run)) for run in runs])

    def rehearse(self, rows: pl.DataFrame) -> None:  # noqa: B027
        """Fail if the rows do not fit, where that shows without writing."""

    def _gathered(self, batches: list[pl.DataFrame]) -> list[pl.DataFrame]:
        return [pl.concat(run, rechunk=True) for _, run in groupby(batches, lambda rows: rows.schema)]

    def _publish(self, parts: list[Publish]) -> None:
        with nullcontext() if self.overlaps else self._turn:
            for publish in parts:
                publish()

    @abstractmethod
    def _staged(self, batches: list[pl.DataFrame]) -> AbstractContextManager[Publish]: ...


def sink_of(call: Invocation, step: LiveStep) -> Sink:
    if step.job.code:
        return _OwnSink(step, call)
    place = reach(step.job.settings)
    return _LocalSink(step, place) if isinstance(place, LocalFiles) else _RemoteSink(step, place)


class RejectSink(Sink):
    has_columns = False

    def __init__(self, step: LiveStep) -> None:
        super().__init__(step)
        self._numbers = count()

    def _gathered(self, batches: list[pl.DataFrame]) -> list[pl.DataFrame]:
        """Each has a column of its own to blame."""
        return batches

    def _staged(self, batches: list[pl.DataFrame]) -> AbstractContextManager[Publish]:
        return nullcontext(partial(self.keep, batches))

    def keep(self, batches: list[pl.DataFrame]) -> None:
        step, spool, total = self.step, self.step.context.workplace.spool, sum(map(len, batches))
        key = live_reject_key(step.run_id, f"{step.attempt}-{next(self._numbers)}", step.id, total)
        # Whatever is under its own name is whole, so that a restarted server can take it as it is.
        draft = key if spool.place.is_s3 else work_key(step.context.job.lineage, "rejects", os.path.basename(key))
        with reject_file(spool, draft) as file:
            for rows in batches:
                cells = rows.drop(COLUMN, REASON, IS_RECORD)
                rejects = rejected(step.id, step.context.origins, rows[ORIGIN], cells, rows[COLUMN][0], rows[REASON])
                rejects.shape.layout = {} if rows[IS_RECORD][0] else None
                file.add(rejects)
        if draft != key:
            spool.move(typed_key(draft), typed_key(key))
            spool.move(draft, key)
        step.context.workplace.send(Rejected(step.id, key, total))


class _OwnSink(Sink):
    """A user's function that gives no rows."""

    overlaps = True

    def __init__(self, step: LiveStep, call: Invocation) -> None:
        super().__init__(step)
        self._call = call

    def _staged(self, batches: list[pl.DataFrame]) -> AbstractContextManager[Publish]:
        return nullcontext(partial(self._hand_over, pl.concat(batches)))

    def _hand_over(self, rows: pl.DataFrame) -> None:
        deque(self._call.on_streams([iter([rows])]), maxlen=0)


class _LocalSink(Sink):
    def __init__(self, step: LiveStep, place: LocalFiles) -> None:
        super().__init__(step)
        path = place.settings.path
        self._place, self._root = place, step.job.paths.get(path)
        check_name(name := os.path.basename(path), place.settings, as_bytes=False)
        if self._root:
            require_data_name(self._real().name)
        check_destination(self._real())
        format = appendable_format(name, place.settings)
        self._appender = Appender(format, place.settings, step.context.workplace.spool) if format else None
        self.has_columns = format != "jsonl"

    def rehearse(self, rows: pl.DataFrame) -> None:
        self._staged([rows])

    def _real(self) -> Path:
        real = self.step.guard(self._place.settings.path, self._root)
        require_linked_folders(self._place.settings.path)
        return real

    def _staged(self, batches: list[pl.DataFrame]) -> AbstractContextManager[Publish]:
        typed, path = list(self._place.typed(iter(batches), self.step)), self._real()
        if self._appender:
            return nullcontext(self._appender.prepare(path, [rows.drop(ORIGIN) for rows in typed]))
        return nullcontext(partial(self._write_part, path.with_name(_part_name(path.name)), typed))

    def _write_part(self, path: Path, batches: list[pl.DataFrame]) -> None:
        with replacing(path, os.urandom(8).hex()) as file:
            write_content(iter(batches), file, path.name, self._place.settings, self.step, as_bytes=False)


class _RemoteSink(Sink):
    def __init__(self, step: LiveStep, place: Interface[Any]) -> None:
        super().__init__(step)
        assert isinstance(place, Remote)
        place.check_writable()
        if place.replaces and not isinstance(place, RemoteFiles):
            raise StepError("Each request would replace what the earlier ones wrote. Append or merge instead.")
        interface = step.job.settings["resource"]["interface"]
        self.overlaps, self.has_columns = interface == "http", interface != "kafka"
        self._kind, self._settings = type(place), place.settings
        self._kept: Remote[Any] | None = None
        if interface == "kafka":
            from towpath.runner.realtime.steady_kafka import SteadyKafka

            self._kept = SteadyKafka(place.settings)
        # A wrong address or password must keep a new version from taking over. A ping of HTTP would be a GET.
        if interface != "http":
            with place.explaining():
                place.ping()

    def _place(self) -> Remote[Any]:
        if not issubclass(self._kind, RemoteFiles):
            return self._kept or self._kind(self._settings)
        folder, name = posixpath.split(self._settings.path)
        return self._kind(self._settings.model_copy(update={"path": posixpath.join(folder, _part_name(name))}))

    @contextmanager
    def _staged(self, batches: list[pl.DataFrame]) -> Iterator[Publish]:
        place, name, is_published = self._place(), f"{self.step.run_id}-{os.urandom(8).hex()}", False
        facts = {KEEPS_FILES: True, "once": True}
        intent = Intent(name, f"{self.step.idempotency_key}/{name}", self.step.scratch / name, facts)

        def publish() -> None:
            nonlocal is_published
            with place.explaining():
                place.publish(intent)
            is_published = True

        try:
            with place.explaining():
                place.stage(place.typed(iter(batches), self.step), intent, self.step)
            yield publish
        finally:
            if not is_published:
                with suppress(Exception):  # The failure that led here is the one to tell.
                    place.discard(intent)


def _part_name(name: str) -> str:
    """`calls.parquet` becomes `calls-20240131T093000123456Z-5f3a9c1e.parquet`, so names sort by time."""
    extension = inner_extension(name)
    cut = name.lower().rfind(extension) if extension else len(name)
    return f"{name[:cut]}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}Z-{os.urandom(4).hex()}{name[cut:]}"
