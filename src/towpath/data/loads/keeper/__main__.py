"""A keeper's life: it opens the file, takes calls, and leaves."""

import os
import select
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from towpath.data.duckdb_files import catalog_of, is_awaited, opened
from towpath.data.loads.keeper.transaction import Database, Transaction
from towpath.errors import StepError

_IDLE_SECONDS = 1.0
_TICK_SECONDS = 0.02
_MOST_THREADS = 256


class Keeper:
    def __init__(self, listener: socket.socket, address: Path, file: Path) -> None:
        self._listener, self._address, self._file = listener, address, file
        self._calls: dict[Connection[Any, Any], Transaction] = {}
        self._lock = threading.Lock()
        self._threads = ThreadPoolExecutor(_MOST_THREADS)
        self._last_busy = time.monotonic()
        self._dismissers: list[Connection[Any, Any]] = []
        """They learn that the file is free from the end of this process."""

    def serve(self, database: Database) -> None:
        self._listener.settimeout(_TICK_SECONDS)
        looked = time.monotonic()
        while not (self._dismissers or database.is_broken):
            with suppress(TimeoutError):
                self._take_call(database)
            if (now := time.monotonic()) - looked >= _TICK_SECONDS:
                looked = now
                self._stop_abandoned()
                if is_awaited(self._file) or (not self._calls and now - self._last_busy > _IDLE_SECONDS):
                    break
        self._address.unlink(missing_ok=True)
        self._listener.close()
        while self._calls:
            self._stop_abandoned()
            time.sleep(_TICK_SECONDS / 10)

    def refuse(self, error: StepError) -> None:
        self._address.unlink(missing_ok=True)
        self._listener.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                with self._accept() as line, suppress(EOFError, OSError):
                    line.send((None, None) if line.recv()[0] == "leave" else (str(error), error.retryable))

    def _accept(self) -> "Connection[Any, Any]":
        link = self._listener.accept()[0]
        link.setblocking(True)
        return Connection(link.detach())

    def _take_call(self, database: Database) -> None:
        line = self._accept()
        try:
            request = line.recv()
        except (EOFError, OSError):
            return
        if request[0] != "leave":
            with self._lock:
                self._calls[line] = Transaction(database)
            self._threads.submit(self._answer, line, request)
        elif self._stop_abandoned():
            line.close()
        else:
            self._dismissers.append(line)

    def _answer(self, line: "Connection[Any, Any]", request: tuple[Any, ...]) -> None:
        transaction = self._calls[line]
        try:
            with suppress(EOFError, OSError), transaction.cleanup:
                while True:
                    line.send(transaction.answer(*request))
                    request = line.recv()
        finally:
            with self._lock:
                self._last_busy = time.monotonic()
                del self._calls[line]
                line.close()

    def _stop_abandoned(self) -> int:
        """Interrupt the work of callers that have hung up, and return how many others there are."""
        with self._lock:
            lines, transactions = select.poll(), {line.fileno(): each for line, each in self._calls.items()}
            for descriptor in transactions:
                lines.register(descriptor, select.POLLHUP)
            for descriptor, _ in lines.poll(0):
                transactions.pop(descriptor).interrupt()
            return len(transactions)


def main(listener: str, address: str, path: str, memory_mb: str, patience: str) -> None:
    file = Path(path)
    keeper = Keeper(socket.socket(fileno=int(listener)), Path(address), file)
    with ExitStack() as held:
        try:
            connection = held.enter_context(
                opened(file, writing=True, memory_mb=int(memory_mb), patience=float(patience))
            )
        except StepError as error:
            keeper.refuse(error)
        except OSError as error:
            keeper.refuse(StepError(f"{file} cannot be written: {error.strerror}. Check `path`."))
        else:
            keeper.serve(Database(connection, catalog_of(file)))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
