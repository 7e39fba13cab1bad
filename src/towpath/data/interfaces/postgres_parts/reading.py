"""A query's rows through COPY."""

import select
from collections.abc import Iterator
from typing import Any

import polars as pl
import psycopg
from psycopg import pq, sql

from towpath.data.formats.batches import origins
from towpath.data.interfaces.base.database_table import check_distinct
from towpath.data.interfaces.base.text_cells import parsed
from towpath.data.interfaces.postgres_parts.cells import polars_type
from towpath.sdk import ORIGIN, Rows, Step

_BLOCK_BYTES = 4 << 20


def read(connection: psycopg.Connection[Any], query: sql.Composable, name: str, step: Step) -> Rows:
    columns = connection.execute(sql.SQL("SELECT * FROM ({}) AS q LIMIT 0").format(query)).description or []
    schema = {column.name: polars_type(column) for column in columns}
    check_distinct([column.name for column in columns], name)
    # With a first cell that is never empty, no row looks like a blank line or starts with a byte order mark.
    copy = sql.SQL("COPY (SELECT '-', * FROM ({}) AS q) TO STDOUT (FORMAT csv)").format(query)
    texts, position = dict.fromkeys([ORIGIN, *schema], pl.String), step.origin(name) + 1
    for block in _blocks(connection.pgconn, copy.as_bytes(connection)):
        rows = pl.read_csv(block, has_header=False, schema=texts) if block else pl.DataFrame(schema=texts)
        numbers = origins(range(position, position := position + rows.height))
        yield parsed(rows.drop(ORIGIN).hstack([numbers]), schema, step)


def _blocks(connection: pq.abc.PGconn, statement: bytes) -> Iterator[bytes]:
    """Whole rows, and at least one block. It calls libpq itself, as psycopg's `Copy` costs more a row than all else."""
    _expect(connection.exec_(statement), pq.ExecStatus.COPY_OUT)
    block, take, arrivals = bytearray(), connection.get_copy_data, select.poll()
    arrivals.register(connection.socket, select.POLLIN)
    while True:
        size, row = take(1)
        if size > 0:
            if len(block) > _BLOCK_BYTES:
                yield bytes(block)
                block.clear()
            block += row
        elif size == 0:
            arrivals.poll()
            connection.consume_input()
        else:
            break
    _expect(connection.get_result(), pq.ExecStatus.COMMAND_OK)
    yield bytes(block)


def _expect(result: pq.abc.PGresult | None, status: pq.ExecStatus) -> None:
    if result and result.status == status:
        return
    if result and result.error_field(pq.DiagnosticField.SQLSTATE):
        raise psycopg.errors.error_from_result(result)
    raise psycopg.OperationalError
