"""The records of the sessions that are open, from one file to the next."""

import msgspec
import polars as pl

from towpath.data.columns import match, visible
from towpath.data.common_types import as_type, common_type
from towpath.data.state.sessions import KEYS
from towpath.errors import StepError
from towpath.sdk.step import Memory

SESSION, TIME = "__towpath_session", "__towpath_time"
MOST_HELD = 20_000_000


class Manifest(msgspec.Struct):
    identity: str | None = None
    clock: int = -(2**53)
    heard_at: int = 0
    """When the last records were processed."""
    numbered: int = 0
    due: float | None = None
    """When the first open session times out if nothing more comes. The engine reads it."""
    files: list[str] = []


class Held:
    def __init__(self, memory: Memory) -> None:
        self._memory, self.manifest = memory, msgspec.convert(memory.value or {}, Manifest)
        self.keys, self.rows = pl.DataFrame(schema=KEYS), pl.DataFrame()
        if self.manifest.files:
            self.keys, self.rows = (pl.read_ipc_stream(memory.path(name).read_bytes()) for name in self.manifest.files)

    @property
    def open(self) -> pl.DataFrame:
        return self.keys.drop_nulls("open")

    def add(self, rows: pl.DataFrame) -> None:
        """Files may differ in the spelling of their columns, in their types, and in the columns that are not used."""
        if self.rows.is_empty():
            self.rows = rows
            return
        spelling = {old: new for old in visible(self.rows.columns) if (new := match(old, rows.columns))}
        tables = [self.rows.rename({old: new for old, new in spelling.items() if new not in self.rows.columns}), rows]
        names = dict.fromkeys(name for table in tables for name in table.columns)
        types = {name: common_type(table.schema[name] for table in tables if name in table.columns) for name in names}
        alike = [pl.DataFrame(as_type(column, types[column.name]) for column in table) for table in tables]
        self.rows = pl.concat(alike, how="diagonal")

    def close_those_older_than(self, time: float) -> None:
        self.keys = self.keys.with_columns(open=pl.when(pl.col("newest") >= time).then("open"))

    def take_closed(self) -> pl.DataFrame:
        """Session by session, each in the order of time."""
        is_open = self.rows[SESSION].is_in(self.open["open"].implode())
        closed, self.rows = self.rows.filter(~is_open), self.rows.filter(is_open)
        return closed.sort(SESSION, TIME, maintain_order=True)

    def save(self, timeout: int) -> None:
        if self.rows.height > MOST_HELD:
            raise StepError(f"Its open sessions may hold {MOST_HELD:,} records. Shorten `timeout`.")
        manifest, newest = self.manifest, self.open["newest"].to_numpy()
        manifest.due = (
            (manifest.heard_at + int(newest.min()) + timeout - manifest.clock + 1) / 1000 if len(newest) else None
        )
        manifest.files = [self._write(self.keys), self._write(self.rows)]
        self._memory.save(manifest, manifest.files)

    def _write(self, table: pl.DataFrame) -> str:
        with self._memory.create() as (name, file):
            # The newer layout of text shares its buffers with rows that are gone, and would keep their cells.
            table.write_ipc_stream(file, compat_level=pl.CompatLevel.oldest())
        return name
