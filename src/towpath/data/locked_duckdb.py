"""DuckDB that reaches no other file, host or extension, and how rows get into it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

if TYPE_CHECKING:
    import polars as pl

ROWS_A_PIECE = 122_880 // 4
"""DuckDB joins small pieces into row groups of 122,880. A larger piece leaves the rest of its rows in a row group of
their own, and to be rid of those, closing the file writes the whole table again."""


def connect(scratch: Path, memory_mb: int, *, setup: str = "") -> duckdb.DuckDBPyConnection:
    """`setup` is the last SQL that may name a file or change a setting."""
    connection = duckdb.connect(
        config={
            "temp_directory": str(scratch),
            "memory_limit": f"{memory_mb}MiB",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_community_extensions": False,
            "python_enable_replacements": False,
        }
    )
    try:
        connection.execute(
            "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL ieee_floating_point_ops = false; SET enable_progress_bar = false;"
            f" {setup}; SET enable_external_access = false; SET lock_configuration = true"
        )
    except duckdb.Error:
        connection.close()
        raise
    return connection


class ArrowBatch:
    """Shows DuckDB the Arrow stream alone; given a Polars frame, it would want pyarrow."""

    def __init__(self, frame: "pl.DataFrame") -> None:
        import polars as pl  # The process that keeps a file open for loads starts faster without it.

        from towpath.data.values import JSON

        self._frame = pl.DataFrame(
            [each if each.dtype == JSON else each.cast(_importable(each.dtype)) for each in frame]
        )

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frame.__arrow_c_stream__(requested_schema)


def _importable(dtype: Any) -> Any:
    """DuckDB cannot import Polars' null and 128-bit types."""
    import polars as pl

    if isinstance(dtype, pl.List):
        return pl.List(_importable(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _importable(field.dtype) for field in dtype.fields})
    return pl.String if dtype in (pl.Null, pl.Int128, pl.UInt128) else dtype


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def refusal(error: Exception, advice: Mapping[type[Any], str]) -> str:
    """The kind of error and the first advice that fits. DuckDB's own text may quote a cell."""
    words = re.sub(r"(?<=[a-z])([A-Z])", r" \1", type(error).__name__).lower().replace("exception", "error")
    return f"{words}. {next(text for kind, text in advice.items() if isinstance(error, kind))}"
