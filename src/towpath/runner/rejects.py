"""Keeping what a step rejects: as JSON Lines for people, and beside them with its types, for a replay."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec
import polars as pl

from towpath.data.columns import all_as_text
from towpath.errors import StepError
from towpath.jobs import Message
from towpath.runner.origins import Origins
from towpath.sdk import ORIGIN
from towpath.sdk.step import BYTES
from towpath.spool import Spool, result_key, typed_key

if TYPE_CHECKING:
    from towpath.runner.context import RunningStep

SOURCE, POSITION = "__towpath_source", "__towpath_position"
_RECORDS_AT_ONCE = 10_000


class Shape(Message):
    """What a replay must know about some rejected rows, besides their cells."""

    unit: str = "row"
    input: int = 0
    """Which of the step's inputs they came by."""
    layout: dict[str, Any] | None = None
    """Of records that a reader could not split. They have the one column `text`."""


@dataclass
class Rejected:
    lines: pl.DataFrame
    typed: pl.DataFrame
    shape: Shape

    def __len__(self) -> int:
        return self.lines.height


def rejected(
    step: str, sources: Origins, origins: pl.Series, rows: pl.DataFrame, column: str | None, reason: str | pl.Series
) -> Rejected:
    places = sources.spelled_out(origins)
    lines = places.select(
        pl.lit(step).alias("step"),
        pl.all(),
        column=pl.lit(column, pl.String),
        reason=pl.lit(reason),
        row=all_as_text(rows.drop(BYTES, strict=False)).to_struct(),
    )
    typed = pl.DataFrame(
        [*rows.drop(ORIGIN, strict=False), places["source"].alias(SOURCE), places["position"].alias(POSITION)]
    )
    unit = "row" if origins[0] is None else sources.source(origins[0])[1]
    return Rejected(lines, typed.select(pl.exclude(pl.Object)), Shape(unit))


@dataclass
class RejectFile:
    lines: BinaryIO
    typed: BinaryIO

    def add(self, rejects: Rejected) -> None:
        self.lines.write(rejects.lines.write_ndjson().encode())
        rejects.typed.write_ipc_stream(table := io.BytesIO())
        self.typed.write(msgspec.json.encode([len(rejects), table.tell(), rejects.shape]) + b"\n")
        self.typed.write(table.getbuffer())


@contextmanager
def reject_file(spool: Spool, key: str) -> Iterator[RejectFile]:
    with ExitStack() as files:
        yield RejectFile(files.enter_context(spool.create(key)), files.enter_context(spool.create(typed_key(key))))


def typed_rows(spool: Spool, key: str, wanted: int) -> Iterator[tuple[int, Shape, pl.DataFrame]]:
    """The tables that hold any of the `wanted` rows, each with the index of its first."""
    first, flags = 0, f"{wanted:b}"[::-1]
    with spool.open(typed_key(key)) as file:
        while first < len(flags) and (head := file.readline()):
            height, size, shape = msgspec.json.decode(head, type=tuple[int, int, Shape])
            if "1" in flags[first : first + height]:
                yield first, shape, pl.read_ipc_stream(file.read(size))
            else:
                file.seek(size, io.SEEK_CUR)
            first += height


class StepRejects:
    def __init__(self, step: "RunningStep") -> None:
        self._step, self._context = step, step.context
        self._records: list[tuple[int, str, str]] = []
        self._layout: dict[str, Any] = {}

    def add(self, origins: pl.Series, rows: pl.DataFrame, column: str | None, reason: str) -> None:
        self._require_store(origins[0], column, reason)
        index, rows = self._as_they_arrived(origins, rows)
        rejects = rejected(self._step.id, self._context.origins, origins, rows, column, reason)
        rejects.shape.input = index
        self._hand_in(rejects)

    def add_record(self, origin: int, text: str, reason: str, layout: dict[str, Any]) -> None:
        """Readers bring them one by one, and a table for each would take far longer than reading."""
        self._require_store(origin, None, reason)
        if layout != self._layout or len(self._records) >= _RECORDS_AT_ONCE:
            self.flush()
        self._records.append((origin, text, reason))
        self._layout = layout
        if self._step.current.rejects is not None:
            self.flush()

    def flush(self) -> None:
        records, self._records = self._records, []
        if records:
            origins, texts, reasons = zip(*records, strict=True)
            numbers, rows = pl.Series(origins, dtype=pl.UInt64), pl.DataFrame({"text": texts})
            rejects = rejected(self._step.id, self._context.origins, numbers, rows, None, pl.Series(reasons))
            rejects.shape.layout = self._layout
            self._hand_in(rejects)

    def _require_store(self, origin: int | None, column: str | None, reason: str) -> None:
        if not self._step.job.reject:
            place = self._context.origins.describe(origin) + (f", column '{column}'" if column else "")
            raise StepError(f"{place[0].upper()}{place[1:]}: {reason.rstrip('.')}.")

    def _as_they_arrived(self, origins: pl.Series, rows: pl.DataFrame) -> tuple[int, pl.DataFrame]:
        """A user's function may have changed them already, and a replay would then change them twice."""
        job = self._step.job
        for index, batch in self._step.current.arrived.items() if job.code or len(job.inputs) > 1 else ():
            found = batch.filter(batch[ORIGIN].is_in(origins.implode()))
            if not job.code and found.height >= rows.height and found.schema == rows.schema:
                return index, rows
            if job.code and found[ORIGIN].equals(origins):
                return index, found
        return 0, rows

    def _hand_in(self, rejects: Rejected) -> None:
        if (held := self._step.current.rejects) is None:
            self.store(rejects)
        else:
            held.append(rejects)

    def store(self, rejects: Rejected) -> None:
        self.flush()
        self._step.result.rejected += len(rejects)
        if not self._step.dry_run or self._context.job.under_test:
            self._file.add(rejects)

    @cached_property
    def _file(self) -> RejectFile:
        # Those of a test go when it ends.
        step, context = self._step, self._context
        folder = result_key(context.job.lineage) if step.dry_run else f"rejects/{step.run_id}"
        step.result.rejects = [f"{folder}/{context.name(step.id)}.jsonl"]
        return context.cleanup.enter_context(reject_file(context.workplace.spool, step.result.rejects[0]))
