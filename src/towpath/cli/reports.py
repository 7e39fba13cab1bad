"""What steps have reported, in a line each."""

from collections.abc import Iterable, Iterator
from typing import Any

_BOOKKEEPING = ("files", "runs", "sampled")
_PROTECTION = {"k", "l", "t", "classes", "unique_rows", "suppressed", "class_sizes"}


def report_lines(reports: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    """Lists and mappings, such as the data of a chart, are left to --json and the web app."""
    for step, attributes in reports:
        if attributes.keys() >= _PROTECTION:
            yield f"{step}: {_protection(attributes)}"
            continue
        facts = [
            f"{name.replace('_', ' ')} {_spelled(value)}"
            for name, value in attributes.items()
            if name not in _BOOKKEEPING and isinstance(value, int | float | str) and value != ""
        ]
        if facts:
            yield f"{step}: {', '.join(facts)}"


def _protection(found: dict[str, Any]) -> str:
    """What `anonymise` and `assess` report."""
    measures = ", ".join(f"{name} = {_spelled(found[name])}" for name in "klt" if found[name] is not None)
    facts = [
        _counted(found["classes"], "class", "classes"),
        _counted(found["unique_rows"], "unique row", "unique rows"),
    ]
    if isinstance(loss := found.get("information_loss"), int | float):
        facts += [_counted(found["suppressed"], "row suppressed", "rows suppressed"), f"{loss:.1%} of information lost"]
    others = ", ".join(found.get("unprotected", ())[:20])
    return f"{measures}; {', '.join(facts)}" + f". Not protected: {others}" * bool(others)


def _counted(count: int, one: str, several: str) -> str:
    return f"{_spelled(count)} {one if count == 1 else several}"


def _spelled(value: float | str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else value[:200]
