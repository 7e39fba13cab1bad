"""Making one table of the files that a glob matches."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import polars as pl

from towpath.data import formats
from towpath.data.columns import fold
from towpath.data.common_types import as_type, common_type
from towpath.data.formats.batches import Backlog
from towpath.data.formats.contract import Download, ReadSettings, Unused
from towpath.data.values import JSON
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows, Step


def read_files(files: Sequence[tuple[str, Path | Download]], settings: ReadSettings, step: Step) -> Rows:
    """Each file comes with the name that messages call it by."""
    step.report(files=len(files))
    kinds = {formats.choose(name, settings.format).name for name, _ in files}
    # A key that no record of one JSON file has is only absent there.
    may_lack = kinds <= {"json", "jsonl"}
    unused = step.unused_columns if may_lack else _as_in_the_first_file(step.unused_columns)
    tables = (
        (name, _read_one(path, name, settings, step, unused, (index, len(files))))
        for index, (name, path) in enumerate(files)
    )
    if len(files) == 1:
        return next(tables)[1]
    if kinds <= {"csv", "tsv"}:
        return same_columns(tables)
    return one_schema(same_columns(tables, may_lack=may_lack), lambda: step.scratch)


def _as_in_the_first_file(unused: Unused) -> Unused:
    """A later file may capitalise its columns otherwise, and they go on under the names of the first."""
    first: dict[str, bool] = {}

    def answer(names: Sequence[str]) -> list[str]:
        if not first:
            own = unused(names)
            for name in names:
                first[fold(name)] = name in own and first.get(fold(name), True)
        return [name for name in names if first.get(fold(name))]

    return answer


def _read_one(
    path: Path | Download, name: str, settings: ReadSettings, step: Step, unused: Unused, share: tuple[int, int]
) -> Rows:
    base = step.origin(name, formats.choose(name, settings.format).unit)
    source = formats.Source(
        path,
        name,
        scratch=lambda: step.scratch,
        progress=lambda fraction: step.progress((share[0] + fraction) / share[1]),
        bad_record=lambda position, *record: step.reject_record(base + position, *record),
        unused=unused,
    )
    with unchanged(path, name) if isinstance(path, Path) else nullcontext():
        for batch in formats.read(source, settings):
            yield batch.with_columns(pl.col(ORIGIN) + base) if base else batch


@contextmanager
def unchanged(path: Path, name: str) -> Iterator[None]:
    before = path.stat()
    yield
    # A file that was replaced or removed meanwhile has still been read whole.
    after = path.stat() if path.is_file() else before
    if after.st_ino == before.st_ino and (after.st_size, after.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
        raise StepError(f"{name} changed while it was read. Run it again when the file is complete.", retryable=True)


def same_columns(tables: Iterable[tuple[str, Rows]], *, may_lack: bool = False) -> Rows:
    """Later files may order and capitalise their columns differently from the first."""
    first_name, first = "", list[str]()
    for name, batches in tables:
        for batch in batches:
            first_name, first = first_name or name, first or batch.columns
            if batch.columns == first or may_lack:
                yield batch
                continue
            own = {fold(column): column for column in batch.columns}
            if lacking := [column for column in first if fold(column) not in own]:
                raise _differing(f"{name} lacks the column '{lacking[0]}' of {first_name}.")
            if not len(first) == len(own) == batch.width:
                raise _differing(f"{name} has other columns than {first_name}.")
            yield pl.DataFrame({column: batch[own[fold(column)]] for column in first})


def _differing(what: str) -> StepError:
    return StepError(f"{what} Read such files in separate steps, and combine them with `union`.")


def one_schema(batches: Rows, scratch: Callable[[], Path]) -> Rows:
    """In typed formats a column's type may differ from file to file, so the last must be seen before the first goes."""
    seen: dict[str, list[pl.DataType]] = defaultdict(list)
    with closing(Backlog(scratch)) as backlog:
        for batch in batches:
            if batch.height or not backlog:
                backlog.add(batch)
                for name, dtype in batch.schema.items():
                    seen[name].append(dtype)
        schema = {name: common_type(dtypes) if len(dtypes) == len(backlog) else JSON for name, dtypes in seen.items()}
        schema[ORIGIN] = schema.pop(ORIGIN)
        for batch in backlog:
            yield pl.DataFrame({name: _column(batch, name, dtype) for name, dtype in schema.items()})


def _column(batch: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    if name not in batch.schema:
        return pl.repeat(None, batch.height, dtype=pl.String, eager=True).ext.to(JSON)
    values = as_type(batch[name], dtype)
    # In a plain column a null was written out; in a JSON column it would stand for an absent key.
    return values.ext.storage().fill_null("null").ext.to(JSON) if dtype == JSON != batch.schema[name] else values
