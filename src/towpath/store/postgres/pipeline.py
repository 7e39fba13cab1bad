"""Many prepared statements in one round trip, with a limit on the wait.

This uses libpq through psycopg's thin wrapper. Its cursors cannot stop waiting for a server that is frozen, and take
longer over a small statement than the server does.
"""

import select
from collections.abc import Callable, Sequence
from typing import Any

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus
from psycopg.pq.abc import PGresult

from towpath.store.postgres import dialect

Encoded = tuple[bytes, Sequence[bytes | None]]
_MOST_PREPARED = 512


class Refused(Exception):
    """The server has answered with an error. Its details are left out, since they quote values."""

    def __init__(self, result: PGresult) -> None:
        message = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
        super().__init__(message.decode(errors="replace"))
        self.code = (result.error_field(DiagnosticField.SQLSTATE) or b"").decode()


class Pipeline:
    """After any failure it is of no more use."""

    def __init__(self, session: psycopg.Connection[Any], patience: float, is_at_work: Callable[[], bool]) -> None:
        """After each `patience` seconds of silence, it waits on only if the server `is_at_work`."""
        self._session, self._pq = session, session.pgconn
        self._patience, self._is_at_work = patience, is_at_work
        self._prepared: dict[bytes, bytes] = {}
        self.posted = self.answered = 0
        self._last: PGresult | None = None
        self._socket, self._poll = self._pq.socket, select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._pq.nonblocking = 1
        self._pq.enter_pipeline_mode()

    @property
    def has_hung_up(self) -> bool:
        """Between round trips, a server speaks only to say goodbye."""
        return bool(self._poll.poll(0))

    def run(self, statements: Sequence[Encoded]) -> PGresult:
        """The result of the last. In a transaction, nothing after a statement that fails is carried out."""
        self.hear(self.post(statements))
        assert self._last is not None
        return self._last

    def post(self, statements: Sequence[Encoded]) -> int:
        """The server works on them meanwhile. Return the number under which to `hear` how they went."""
        self._queue(statements)
        self._pq.pipeline_sync()
        self._transmit()
        self.posted += 1
        return self.posted

    def post_unanswered(self, statements: Sequence[Encoded]) -> None:
        """How they went is told with the next `post`, which saves both sides a packet."""
        self._queue(statements)
        self._transmit()

    def _queue(self, statements: Sequence[Encoded]) -> None:
        pq, prepared = self._pq, self._prepared
        for sql, values in statements:
            if sql not in prepared and len(prepared) < _MOST_PREPARED:
                pq.send_prepare(prepared.setdefault(sql, b"s%d" % len(prepared)), sql)
            if name := prepared.get(sql):
                pq.send_query_prepared(name, values)
            else:
                pq.send_query_params(sql, values)

    def _transmit(self) -> None:
        while self._pq.flush():
            self._poll.modify(self._socket, select.POLLIN | select.POLLOUT)
            self._receive()
            self._poll.modify(self._socket, select.POLLIN)

    def hear(self, number: int, *, wait: bool = True) -> bool:
        """Whether all that was posted up to that number has been answered."""
        pq = self._pq
        while self.answered < number:
            while pq.is_busy():
                if not wait and not self._poll.poll(0):
                    return False
                self._receive()
            if (result := pq.get_result()) is None:
                if pq.status:
                    raise psycopg.OperationalError("the connection was lost")
            elif (status := result.status) == ExecStatus.PIPELINE_SYNC:
                self.answered += 1
            elif status == ExecStatus.FATAL_ERROR:
                raise Refused(result)
            else:
                self._last = result
        return True

    def _receive(self) -> None:
        while not self._poll.poll(self._patience * 1000):
            if not self._is_at_work() and not self._poll.poll(0):
                raise psycopg.OperationalError("it does not answer")
        self._pq.consume_input()

    def close(self) -> None:
        self._session.close()


def rows_of(result: PGresult) -> list[Any]:
    loaders = [(column, dialect.loader(result.ftype(column))) for column in range(result.nfields)]
    value = result.get_value
    return [
        tuple([None if (data := value(row, column)) is None else load(data) for column, load in loaders])
        for row in range(result.ntuples)
    ]
