"""The three outcomes of a check."""

from collections.abc import Collection

from towpath.errors import TowpathError
from towpath.views.maintenance import Check

_MOST_NAMED = 10


def ok(name: str, finding: str) -> Check:
    return Check(name=name, status="ok", finding=finding)


def warning(name: str, finding: str, advice: str) -> Check:
    return Check(name=name, status="warning", finding=finding, advice=advice)


def failed(name: str, finding: str, advice: str) -> Check:
    return Check(name=name, status="failed", finding=finding, advice=advice)


def refused(name: str, error: TowpathError | OSError, advice: str) -> Check:
    """Towpath's errors say what has failed, and mostly go on with what to do."""
    finding, _, own_advice = str(error).partition(". ")
    return failed(name, finding.removesuffix(".") + ".", own_advice or advice)


def some_of(names: Collection[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
