"""A private DuckDB that holds a step's inputs, and can reach nothing else."""

import re
from collections import deque
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from towpath.data import columns, locked_duckdb
from towpath.data.evaluation.queries.input_columns import FEWEST_DECIMALS, Cells, unshadowed
from towpath.data.evaluation.queries.normal_form import normalise
from towpath.data.evaluation.queries.syntax import Syntax, Tree, walk
from towpath.data.evaluation.queries.text_typing import TextTyping
from towpath.data.locked_duckdb import ArrowBatch, quoted
from towpath.data.numbers import DECIMALS, WHOLE_DIGITS
from towpath.data.values import JSON, NUMBER
from towpath.errors import StepError
from towpath.sdk import ORIGIN, Rows

BATCH_ROWS = 100_000
_UNCOUNTED_BYTES = 16
"""Polars' estimate leaves out the view that each text has."""

# A product has the decimals of both its factors, out of 38 digits in all. So text gets as few as it needs.
_SCALES = (FEWEST_DECIMALS, 9, DECIMALS)

# A failed cast stands in for error(), which DuckDB would not allow in an alias or a group.
_MACROS = r"""
CREATE OR REPLACE MACRO towpath_text(x) AS
    CASE WHEN typeof(x) = 'JSON' AND left(x::VARCHAR, 1) IN ('"', 'n')
    THEN x::VARCHAR::JSON ->> '$' ELSE x::VARCHAR END;
CREATE OR REPLACE MACRO towpath_decimals(x) AS CASE WHEN NOT regexp_matches(x, '^[^eE]*[1-9]') THEN 0 ELSE
    length(rtrim(regexp_replace(x, '[eE].*|[^0-9]', '', 'g'), '0')) - length(regexp_extract(x, '^[^0-9.]*([0-9]*)', 1))
    - coalesce(try_cast(regexp_extract(x, '[eE]([+-]?[0-9]+)', 1) AS DOUBLE), 0) END;
CREATE OR REPLACE MACRO towpath_digits(x, otherwise) AS CASE
    WHEN regexp_full_match(x, '-?[0-9]{1,WHOLE}(\.[0-9]{1,SCALE})?') THEN x
    WHEN x IS NULL OR regexp_full_match(x, '\s*') THEN NULL
    WHEN NOT regexp_full_match(x, '\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?\s*') THEN otherwise
    WHEN towpath_decimals(x) > SCALE THEN 'towpath decimals 0'
    ELSE x END;
CREATE OR REPLACE MACRO towpath_number(x, label) AS towpath_digits(x, 'towpath number ' || label)::DECIMAL(38, SCALE);
CREATE OR REPLACE MACRO towpath_try_number(x, label) AS towpath_digits(x, NULL)::DECIMAL(38, SCALE);
CREATE OR REPLACE MACRO towpath_try_whole(x, label) AS CASE WHEN towpath_decimals(x) <= 0 THEN x END;
CREATE OR REPLACE MACRO towpath_whole(x, label) AS
    CASE WHEN towpath_decimals(x) > 0 THEN 'towpath whole ' || label ELSE nullif(trim(x), '') END;
CREATE OR REPLACE MACRO towpath_date(x, label) AS (CASE
    WHEN regexp_matches(x, '^\s*[0-9]{4}-[0-9]{2}-[0-9]{2}([T ]|$)') THEN left(trim(x), 10)
    WHEN trim(x) <> '' THEN 'towpath date ' || label END)::DATE;
CREATE OR REPLACE MACRO towpath_as_number(x) AS CASE
    WHEN typeof(x) NOT IN ('VARCHAR', 'JSON') THEN NULL
    -- A cast that fails takes ten times as long as this match.
    WHEN NOT regexp_full_match(x::VARCHAR, '\s*[+-]?[0-9._]+([eE][+-]?[0-9_]+)?\s*') THEN NULL
    WHEN isfinite(try_cast(x::VARCHAR AS DOUBLE)) THEN x::VARCHAR END;
CREATE OR REPLACE MACRO towpath_order(x) AS CASE WHEN x IS NOT NULL THEN {
    'roughly': towpath_as_number(x)::DOUBLE, 'exactly': try_cast(towpath_as_number(x) AS DECIMAL(38, 18)), 'itself': x
} END;
CREATE OR REPLACE MACRO towpath_plain(x) AS x::DECIMAL(38, SCALE);
CREATE OR REPLACE MACRO towpath_plain_order(x) AS
    CASE WHEN x IS NOT NULL THEN {'exactly': towpath_plain(x), 'itself': x} END;
"""
_UNREAD = re.compile(r"towpath (decimals|number|whole|date) (\d+)")
_REASONS = {
    "decimals": f"has more than {DECIMALS} decimals. Use cast(… as double) to approximate it",
    "number": "is not a number. To find its row, set `types` where it is read; for decimal commas, set `decimal`",
    "whole": "is not a whole number. Use round() before the cast",
    "date": "is not an ISO date such as 2024-01-31. Convert it with `format_dates` first",
}


class Database:
    def __init__(self, scratch: Path, memory_mb: int, sql: str) -> None:
        setup = "CREATE SCHEMA towpath; SET allowed_configs = ['memory_limit']"
        self._connection = locked_duckdb.connect(scratch, memory_mb, setup=setup)
        self._memory = memory_mb << 20
        self._syntax = Syntax(self._connection)
        self._sql = sql
        self._tables: dict[str, dict[str, Cells]] = {}
        self._dtypes: dict[str, pl.DataType] = {}
        self._labels: list[str] = []

    def close(self) -> None:
        self._connection.close()

    def load(self, rows: Rows, names: Sequence[str], identifiers: Sequence[str] | None, *, is_alone: bool) -> None:
        """Make the rows a table with each of these names. With `identifiers`, it holds only their columns."""
        table, cells = f"towpath_input_{len(self._tables)}", dict[str, Cells]()
        batches = self._examined(rows, identifiers, cells)
        # DuckDB plans a join by the sizes of its tables, and knows those only of its own.
        held, size = _gathered(batches, self._memory // 2 if is_alone else 0)
        try:
            if is_alone and size <= self._memory // 2:
                self._connection.execute(f"SET memory_limit = '{self._memory - size}B'")
                self._connection.register(table, ArrowBatch(pl.concat(held)))
            else:
                self._copy(chain((held.popleft() for _ in range(len(held))), batches), table)
            for name in names:
                self._connection.execute(f"CREATE VIEW {quoted(name)} AS FROM {table}")
        except duckdb.Error as error:
            raise StepError(f"The input '{names[0]}' cannot be made a table. {self._explain(error)}") from None
        self._tables |= dict.fromkeys(names, cells)

    def _examined(self, rows: Rows, identifiers: Sequence[str] | None, cells: dict[str, Cells]) -> Rows:
        named = None if identifiers is None else set(map(columns.fold, identifiers))
        text = self._sql.casefold()
        for batch in rows:
            batch = batch.drop(ORIGIN, strict=False)
            self._dtypes |= batch.schema
            if named is not None:
                batch = batch[[each for each in batch.columns if columns.fold(each) in named] or batch.columns[:1]]
            for column in batch:
                matters = column.dtype == pl.String and column.name.casefold() in text
                cells.setdefault(column.name, Cells(matters, matters)).look_at(column)
            yield batch

    def _copy(self, batches: Rows, table: str) -> None:
        for number, batch in enumerate(batches):
            self._connection.register("towpath_batch", ArrowBatch(batch))
            statement = f"INSERT INTO {table}" if number else f"CREATE TABLE {table} AS"
            self._connection.execute(f"{statement} FROM towpath_batch")
            self._connection.unregister("towpath_batch")

    def run(self, values: Sequence[Any]) -> Rows:
        try:
            self._store_result(self._sql, {str(number): value for number, value in enumerate(values, 1)})
            yield from self._result()
        except duckdb.Error as error:
            raise StepError(self._explain(error)) from None

    def _store_result(self, sql: str, parameters: dict[str, Any]) -> None:
        query = normalise(self._syntax, self._syntax.parse(sql), parameters)
        typing = TextTyping(self._syntax, parameters, unshadowed(query, self._tables))
        self._labels = typing.labels
        self._define_macros(_SCALES[0])
        query = typing.settle(query, lambda probed: self._complaint(probed, parameters))
        if complaint := self._complaint(query, parameters):
            raise StepError(self._explain_complaint(complaint))
        for scale in _SCALES:
            self._define_macros(scale)
            try:
                self._execute("CREATE TABLE towpath.result AS", query, parameters)
                break
            except duckdb.ConversionException as error:
                if "towpath decimals" not in _first_line(str(error)) or scale == _SCALES[-1]:
                    raise

    def _define_macros(self, scale: int) -> None:
        self._connection.execute(_MACROS.replace("SCALE", str(scale)).replace("WHOLE", str(WHOLE_DIGITS)))

    def _execute(self, prefix: str, query: Tree, parameters: Mapping[str, Any]) -> None:
        used = {node["identifier"] for node in walk(query) if node.get("class") == "PARAMETER"}
        self._connection.execute(f"{prefix} {self._syntax.write(query)}", {name: parameters[name] for name in used})

    def _complaint(self, query: Tree, parameters: Mapping[str, Any]) -> str | None:
        """Binding reads no rows, so what it says holds no cell value."""
        try:
            self._execute("DESCRIBE", query, parameters)
        except duckdb.Error as error:
            return str(error)
        return None

    def _result(self) -> Rows:
        types = {row[0]: row[1] for row in self._connection.execute("DESCRIBE towpath.result").fetchall()}
        if ORIGIN in types:
            raise StepError(f"The name '{ORIGIN}' is reserved. Choose another.")
        # By position, since a column of the result may itself be named rowid.
        names = ", ".join(f"c{number}" for number in range(len(types)))
        selected = ", ".join(self._exported(f"c{number}", *each) for number, each in enumerate(types.items()))
        ((height,),) = self._connection.execute("SELECT count(*) FROM towpath.result").fetchall()
        for start in range(0, max(height, 1), BATCH_ROWS):
            part = f"FROM towpath.result AS t({names}) WHERE rowid >= {start} AND rowid < {start + BATCH_ROWS}"
            batch = pl.DataFrame(self._connection.sql(f"SELECT {selected} {part}"))
            yield pl.DataFrame([self._restored(batch.to_series(n), *each) for n, each in enumerate(types.items())])

    def _exported(self, column: str, name: str, type_name: str) -> str:
        if type_name == "INTERVAL":
            return f"epoch_us({column})" if isinstance(self._dtypes.get(name), pl.Duration) else f"{column}::VARCHAR"
        return column

    def _restored(self, values: pl.Series, name: str, type_name: str) -> pl.Series:
        """Give back what DuckDB has no type for, and show numbers that came from text without padding."""
        values, before = values.alias(name), self._dtypes.get(name)
        if type_name == "JSON":
            return values.ext.to(JSON)
        if type_name == "INTERVAL" and isinstance(before, pl.Duration):
            return values.cast(pl.Duration("us")).cast(before)
        if isinstance(before, pl.Datetime) and before.time_zone and getattr(values.dtype, "time_zone", None):
            return values.dt.convert_time_zone(before.time_zone)
        if re.fullmatch(r"DECIMAL\(38, ?\d+\)", type_name) and values.dtype not in self._dtypes.values():
            numbers = values.cast(NUMBER, strict=False)
            if numbers.null_count() > values.null_count():
                raise StepError(f"'{name}' has more than {WHOLE_DIGITS} digits before the point. Cast it to text.")
            return numbers
        return values

    def _explain_complaint(self, complaint: str) -> str:
        # The lines after the first list columns, and in a file without a header those are a person's data.
        message = re.sub(r"^\w+ Error: ", "", _first_line(complaint)).partition(". You might")[0].rstrip(".!")
        if missing := re.match(r'Referenced column "(.+?)" (was )?not found', message):
            columns.find(missing[1], list(self._dtypes))
        if re.match(r"Table with name .* does not exist", message) or complaint.startswith(("Permission", "IO")):
            return f"The query reads a table that the step does not have. Its tables are: {', '.join(self._tables)}."
        if "VARCHAR" in message:
            message += ". Cells of text formats are text: cast them, or set `types` where they are read"
        return f"The query is not valid: {message}."

    def _explain(self, error: duckdb.Error) -> str:
        """DuckDB's own words may quote a cell, so none of them are passed on."""
        message = _first_line(str(error))
        if (unread := _UNREAD.search(message)) and int(unread[2]) < len(self._labels):
            label = self._labels[int(unread[2])]
            return f"A value {f'of {label!r} ' if label else 'in the query '}{_REASONS[unread[1]]}."
        if isinstance(error, duckdb.OutOfMemoryException):
            return "The query ran out of memory or disk space. Raise `memory_mb`, or free some space."
        if isinstance(error, duckdb.IOException):
            return "The query could not write its temporary files. Is the disk full?"
        if "by zero" in message:
            return "The query divides by zero. Divide by nullif(…, 0) to get a blank there."
        if isinstance(error, duckdb.OutOfRangeException):
            return "A result in the query is too large for its type. Round its parts, or use cast(… as double)."
        if isinstance(error, duckdb.ConversionException):
            return "A value does not fit the type it is cast to. Use try_cast, or set `types` where it is read."
        if "More than one row returned" in message:
            return "A subquery that is used as a value gives more than one row."
        return f"The query failed on a value ({type(error).__name__}). The details are left out, as they may quote it."


def _gathered(batches: Rows, most_bytes: int) -> tuple[deque[pl.DataFrame], int]:
    """All the batches, or those up to the first that is too much; and their size."""
    held, size = deque[pl.DataFrame](), 0
    for batch in batches:
        held.append(batch)
        size += int(batch.estimated_size()) + _UNCOUNTED_BYTES * batch.height * batch.width
        if size > most_bytes:
            break
    return held, size


def _first_line(message: str) -> str:
    return message.partition("\n")[0]
