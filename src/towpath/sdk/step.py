"""What a running service can ask of Towpath."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import polars as pl

ORIGIN = "__towpath_origin"
"""A hidden UInt64 column that says where each row came from. Only services with `raw=True` see it."""

BYTES = "__towpath_bytes"
"""The column of a batch that is a piece of a file. Only `decode`, `write` and `output` get such batches."""

KEEPS_FILES = "keeps_files"
"""Among an intent's `facts` under `collect`: no file may be replaced."""

Rows = Iterator[pl.DataFrame]
"""A table as a stream of batches: at least one, perhaps empty, and all with the same columns."""


@dataclass(frozen=True)
class Given:
    """What a run's caller named for an `input` or `output` step. Another workflow gives `rows`, and takes no file."""

    name: str
    path: str | None = None
    rows: Rows | None = None


@dataclass
class Intent:
    """One step's write to another system, from staging until it is published or discarded."""

    id: str
    """It belongs to one attempt, and is fit for a file's name."""
    key: str
    """The step's idempotency key."""
    file: Path
    """In the spool. It is on disk once the step has completed, and is removed once the intent is published."""
    facts: dict[str, Any] = field(default_factory=dict)
    """JSON that staging leaves for publishing."""
    repeat: bool = False
    """An earlier try to publish may have got part of the way, or all of it."""
    keep_note: Callable[[], None] = lambda: None
    """Call it once the note beside `file` is written, so that any machine finds that."""


class Memory(Protocol):
    """What a step remembers from one batch to the next. It changes only when the batch commits."""

    @property
    def value(self) -> Any:
        """The JSON that the batch before saved, or None at first."""

    def path(self, name: str) -> Path:
        """Of a file that `create` made, in this batch or an earlier one. Never change it."""

    def create(self) -> AbstractContextManager[tuple[str, BinaryIO]]:
        """A new file and its name. It is on disk when the block ends."""

    def save(self, value: Any, files: Sequence[str] = ()) -> None:
        """For the next batch. `value` goes to the store, so keep cell values in files. Files not named are removed."""


class Step(Protocol):
    """A keyword-only argument of this type is no setting: it receives the running step."""

    @property
    def id(self) -> str: ...

    @property
    def run_id(self) -> str: ...

    @property
    def attempt(self) -> int: ...

    @property
    def dry_run(self) -> bool: ...

    @property
    def sample(self) -> int | None:
        """For a source in a preview: how many of its rows are used. One more shows that there are others."""

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt of this step, also when the run is retried. Pass it to outside systems."""

    @property
    def audience(self) -> str:
        """CONSUMER/CONTRACT when rows are released under a contract whose pseudonyms must be its own; else empty."""

    @property
    def inputs(self) -> Sequence[str]:
        """Where each input comes from, as written in `from`: `ID` or `ID.port`."""

    @property
    def given(self) -> Given | None:
        """For `input` and `output`: the place that the run's caller named, if any."""

    @property
    def scratch(self) -> Path:
        """A private folder, removed when the step ends."""

    @property
    def lasting(self) -> Path:
        """A private folder of this machine, which all steps share, and which no clean-up or backup touches."""

    @property
    def state(self) -> Memory:
        """For a service that declares `keeps_state`."""

    @property
    def stopping(self) -> bool:
        """For a service that keeps running: whether it has been asked to end."""

    def health(self, healthy: bool) -> None:
        """For a service that keeps running. The steps after it start when it is first healthy."""

    def log(self, message: str, *, level: str = "info") -> None:
        """Add a line to the step's log. Every role can read it, so keep cell values out."""

    def report(self, **attributes: Any) -> None:
        """Record JSON values with the step. Later steps look them up as `${steps.ID.NAME}`."""

    def keep(self, name: str, value: Any) -> None:
        """For `chart` and tests: put a JSON result that holds cell values in the spool, where viewers cannot read."""

    def progress(self, fraction: float) -> None:
        """Say how much of the work is done, from 0 to 1."""

    def reject(self, rows: pl.DataFrame, bad: pl.Series | pl.Expr, *, column: str | None, reason: str) -> pl.DataFrame:
        """Give up on the rows where `bad` is true (null counts as false), and return the others.

        By default the first bad row fails the run, with a message of the form "row 7 of a.csv, column 'x': REASON".
        With `on_error: reject` the rows go to the error store. The reason must hold no cell value.
        """

    def dropped(self, count: int) -> None:
        """For a service that is not row-wise: count rows that it left out on purpose, so that its counts balance."""

    def origin(self, source: str, unit: str = "row") -> int:
        """Register a source of rows. Add the result to each row's position to get its `ORIGIN`."""

    def unused_columns(self, names: Sequence[str]) -> Collection[str]:
        """For a source with `column_use="named"`: those of its columns that no step looks at, and no output gets."""

    def reject_record(self, origin: int, text: str, reason: str, layout: dict[str, Any] | None = None) -> None:
        """Like `reject`, for a record that could not even be read as a row. `layout` is for the CSV reader."""

    def files(self, pattern: str) -> list[Path]:
        """The file at a path, or those that a glob matches, by name. Fails if there is none, or one is off limits."""

    def stage(self, path: str) -> AbstractContextManager[BinaryIO]:
        """Open a file to write. It takes the place of `path` only when the run publishes, and never in a dry run."""

    def intend(self, address: str, *, replaces: bool) -> AbstractContextManager[Intent]:
        """For interfaces: stage a write to the step's `resource`, which is on another system. Not in a dry run."""

    def saw(self, address: str, surface: str) -> None:
        """For interfaces: the digest that a look at the step's `resource` gives. A retry reads again if it differs."""

    def call(self, item: Any = None, *, file: str | None = None, row: int | None = None) -> None:
        """For `workflow`: ask for one run of the sub-workflow, on a file or on one row of the step's input."""
