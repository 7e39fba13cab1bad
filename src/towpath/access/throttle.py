"""Slowing down the guessing of passwords."""

import math
import time
from collections.abc import Callable

from towpath.errors import Throttled

_FORGET_SECONDS = 3600
_LONGEST_WAIT = 900
_MOST_KEYS = 100_000


class Throttle:
    """After some free tries, each further one waits twice as long as the one before."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, failures: str = "failed logins") -> None:
        self._clock, self._failures = clock, failures
        self._tries: dict[tuple[str, str], tuple[int, float]] = {}

    def attempt(self, name: str, address: str) -> None:
        """It counts before it is checked, so that guesses sent all at once gain nothing."""
        now = self._clock()
        # One stranger locks out only their own address; many are needed to lock out a user.
        free = {(name, address): 5, ("", address): 30, (name, ""): 100}
        counts = {}
        for key, allowed in free.items():
            count, last = self._tries.get(key, (0, now))
            counts[key] = count = 0 if now - last > _FORGET_SECONDS else count
            if count >= allowed and (left := last + min(5 * 2 ** min(count - allowed, 10), _LONGEST_WAIT) - now) > 0:
                raise Throttled(f"Too many {self._failures}. Try again in {math.ceil(left)} s.", left)
        for key, count in counts.items():
            self._tries.pop(key, None)
            self._tries[key] = count + 1, now
        while len(self._tries) > _MOST_KEYS:
            del self._tries[next(iter(self._tries))]

    def succeeded(self, name: str, address: str) -> None:
        self._tries.pop((name, address), None)
        for key in (("", address), (name, "")):
            if key in self._tries:
                self._tries[key] = self._tries[key][0] - 1, self._tries[key][1]
