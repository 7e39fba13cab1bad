"""Systems that take rows rather than files. The rows wait in the spool, and publishing sends them."""

from itertools import chain
from typing import Annotated, BinaryIO, Self, TypeVar

import polars as pl
from pydantic import model_validator

from towpath.data.columns import all_as_text, find_all
from towpath.data.formats.batches import store, stored
from towpath.data.interfaces.base.contract import Mode
from towpath.data.interfaces.base.remote import Remote, RemoteSettings, digest
from towpath.sdk import ORIGIN, Column, Field, Rows, Step
from towpath.sdk.step import Intent

_ODD = 0x1E3779B97F4A7C15
"""Multiplying by it wraps around, and loses nothing."""


class TableSettings(RemoteSettings):
    mode: Annotated[Mode, Field(description="How a write treats the rows that are there.")] = "append"
    keys: Annotated[list[Column], Field(description="For `merge`: the columns that identify a row.")] = []

    @model_validator(mode="after")
    def _merges_by_keys(self) -> Self:
        if self.mode == "merge" and not self.keys:
            raise ValueError("`mode: merge` needs `keys`, the columns that identify a row")
        return self


def fingerprint_of(cells: pl.DataFrame) -> int:
    """The same however the rows are ordered or batched, and after an upgrade, which Polars' own hashes are not."""
    import polars_hash

    texts = all_as_text(cells)
    mixed = pl.repeat(0, texts.height, dtype=pl.UInt64, eager=True)
    hashes = texts.select(polars_hash.col(pl.String).nchash.xxh3_64().fill_null(0))
    for column in hashes:
        mixed = (mixed ^ column) * _ODD + 1
    return int(mixed.cast(pl.Int128).sum())


S = TypeVar("S", bound=RemoteSettings)


class RemoteTable(Remote[S]):
    """A subclass's `publish` sends `staged_rows`. One with modes takes `TableSettings`; any other only appends.

    Its `intent.facts` hold `rows`, their number; `keys`, as the rows spell them; and `receipt`, which a sink with
    transactions records in order to do nothing the second time.
    """

    has_receipts = True
    """If not, `receipt` does not depend on what the rows hold, which saves a pass over them."""

    @property
    def mode(self) -> Mode:
        return self.settings.mode if isinstance(self.settings, TableSettings) else "append"

    @property
    def keys(self) -> list[str]:
        """The columns that identify a row in this write."""
        return self.settings.keys if isinstance(self.settings, TableSettings) and self.mode == "merge" else []

    @property
    def replaces(self) -> bool:
        return self.mode == "replace"

    def stage(self, rows: Rows, intent: Intent, step: Step) -> None:
        count = fingerprint = 0
        with intent.file.open("wb") as file:
            for batch in self.prepare(self._with_keys(rows, intent, step), intent, step):
                cells = batch.drop(ORIGIN)
                self.encode(cells, file)
                count += cells.height
                if self.mode == "append" and self.has_receipts and cells.width:
                    fingerprint += fingerprint_of(cells)
        # A retry stages anew, perhaps after a commit whose answer was lost. It must not append the same rows again.
        same_rows = digest((intent.key, self.address, count, fingerprint))
        intent.facts |= {"rows": count, "receipt": same_rows if self.mode == "append" else intent.id}

    def _with_keys(self, rows: Rows, intent: Intent, step: Step) -> Rows:
        first = next(rows)
        intent.facts["keys"] = keys = find_all(self.keys, first.columns) if first.width > 1 else []
        for batch in chain([first], rows):
            for key in keys:
                batch = step.reject(batch, batch[key].is_null(), column=key, reason="a column of `keys` is empty")
            yield batch

    def prepare(self, rows: Rows, intent: Intent, step: Step) -> Rows:
        """Check and convert the batches, keeping `ORIGIN`. What fails here does so before the run publishes at all."""
        return rows

    def encode(self, cells: pl.DataFrame, file: BinaryIO) -> None:
        """Override it to stage the very bytes that the server takes, and send `intent.file` instead."""
        store(cells, file)

    def staged_rows(self, intent: Intent) -> Rows:
        with intent.file.open("rb") as file:
            yield from stored(file)
