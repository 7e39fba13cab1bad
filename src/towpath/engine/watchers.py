"""Waking whoever waits for news of a run or a transfer."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Watchers:
    def __init__(self) -> None:
        self._events: dict[str, set[asyncio.Event]] = {}

    def wake(self, subject: str) -> None:
        for event in self._events.get(subject, ()):
            event.set()

    def wake_all(self) -> None:
        for subject in self._events:
            self.wake(subject)

    @contextmanager
    def watching(self, subject: str) -> Iterator[asyncio.Event]:
        """An event that is set whenever anything about the subject changes."""
        events = self._events.setdefault(subject, set())
        events.add(event := asyncio.Event())
        try:
            yield event
        finally:
            events.discard(event)
            if not events:
                del self._events[subject]
