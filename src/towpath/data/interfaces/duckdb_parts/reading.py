"""A query's rows as Arrow batches."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import duckdb
import polars as pl

from towpath.data.formats.batches import origins, rows_per_batch
from towpath.data.interfaces.base.database_table import check_distinct
from towpath.data.interfaces.base.text_cells import OUT_OF_RANGE
from towpath.data.values import JSON
from towpath.sdk import Rows, Step

_FOREIGN = re.compile(r"\b(INTERVAL|UUID|ENUM|BIT|BIGNUM|U?HUGEINT|UNION|VARIANT|GEOMETRY|JSON|TIME WITH|NULL)\b")
"""Types that Arrow or Polars would not carry exactly."""
_NESTED = re.compile(r"^(STRUCT|MAP|UNION|VARIANT|JSON)|\]$")
_INFINITE = {pl.Date: 2**31 - 1, pl.Datetime: 2**63 - 1}


def read(database: duckdb.DuckDBPyConnection, query: str, source: str, step: Step) -> Rows:
    described = database.execute(f"DESCRIBE {query}").fetchall()
    names, types = [each[0] for each in described], [each[1] for each in described]
    check_distinct(names, source)
    selected = ", ".join(f"{_exported(f'#{number}', each)} AS c{number}" for number, each in enumerate(types, 1))
    position = step.origin(source) + 1
    for batch in _batches(database.sql(f"SELECT {selected} FROM ({query})"), len(names)):
        columns = [
            (values.ext.to(JSON) if _is_json(type_name) else values).alias(name)
            for values, name, type_name in zip(batch, names, types, strict=True)
        ]
        numbers = origins(range(position, position := position + batch.height))
        yield _finite(pl.DataFrame([*columns, numbers]), step)


def _is_json(type_name: str) -> bool:
    return bool(_FOREIGN.search(type_name) and _NESTED.search(type_name))


def _exported(column: str, type_name: str) -> str:
    if _is_json(type_name):
        return f"{column}::JSON::VARCHAR"
    if type_name == "HUGEINT":  # What sum() gives, so it stays a number.
        return f"{column}::DECIMAL(38, 0)"
    return f"{column}::VARCHAR" if _FOREIGN.search(type_name) else column


def _batches(result: duckdb.DuckDBPyRelation, width: int) -> Iterator[pl.DataFrame]:
    """A relation streams, whereas `execute` would hold the whole result."""
    reader: Any = result.to_arrow_reader(rows_per_batch(width) // 2 + 1)
    try:
        first = next(reader, None)
        yield from map(pl.DataFrame, [reader.schema.empty_table()] if first is None else chain([first], reader))
    except OSError as error:  # This is how Arrow passes on DuckDB's errors.
        raise (duckdb.OutOfMemoryException if "Out of Memory" in str(error) else duckdb.DataError)() from None
    finally:
        reader.close()  # It would keep the file locked.


def _finite(rows: pl.DataFrame, step: Step) -> pl.DataFrame:
    for name, dtype in rows.schema.items():
        if limit := next((limit for kind, limit in _INFINITE.items() if dtype == kind), None):
            rows = step.reject(*_without_infinity(rows, name, limit), column=name, reason=OUT_OF_RANGE)
    return rows


def _without_infinity(rows: pl.DataFrame, name: str, limit: int) -> tuple[pl.DataFrame, pl.Series]:
    """Polars cannot even spell such a value, which the error store would ask of it."""
    bad = (rows[name].alias("value").to_physical().abs() >= limit).fill_null(False)
    return rows.with_columns(pl.when(~bad).then(rows[name]).alias(name)) if bad.any() else rows, bad
