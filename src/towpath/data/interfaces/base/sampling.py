"""Ending a preview's read early, where no row could otherwise go on before the last is fetched."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from towpath.sdk import Step

T = TypeVar("T")


def enough_for(step: Step, parts: Iterable[T], count: Callable[[T], int]) -> Iterator[T]:
    """All the parts, or for a preview the first few that hold more rows than it takes."""
    left = step.sample
    for part in parts:
        yield part
        if left is not None and (left := left - count(part)) < 0:
            step.report(sampled=True)
            return
