"""Limits on how many things go at once."""

import asyncio
import heapq
from itertools import count

Ticket = asyncio.Future[None]


class Slots:
    """Serves the highest priority first, and among equals the first to ask."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._holders: set[Ticket] = set()
        self._queue: list[tuple[int, int, Ticket]] = []
        self._arrivals = count()

    @property
    def taken(self) -> int:
        return len(self._holders)

    @property
    def waiting(self) -> int:
        return sum(not ticket.done() for _, _, ticket in self._queue)

    def request(self, priority: int = 0) -> Ticket:
        """The ticket is done once it holds a slot. Give it back whether or not it does."""
        ticket: Ticket = asyncio.get_running_loop().create_future()
        heapq.heappush(self._queue, (-priority, next(self._arrivals), ticket))
        self._serve()
        return ticket

    def give_back(self, ticket: Ticket) -> None:
        ticket.cancel()
        self._holders.discard(ticket)
        self._serve()

    def resize(self, size: int) -> None:
        self.size = size
        self._serve()

    def _serve(self) -> None:
        while self._queue and len(self._holders) < self.size:
            if not (ticket := heapq.heappop(self._queue)[2]).done():
                self._holders.add(ticket)
                ticket.set_result(None)
