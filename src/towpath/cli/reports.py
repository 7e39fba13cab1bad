"""What steps have reported, in a line each."""

from collections.abc import Iterable, Iterator
from typing import Any

_BOOKKEEPING = ("files", "runs", "sampled")


def report_lines(reports: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[str]:
    """Lists and mappings, such as the data of a chart, are left to --json and the web app."""
    for step, attributes in reports:
        facts = [
            f"{name.replace('_', ' ')} {_spelled(value)}"
            for name, value in attributes.items()
            if name not in _BOOKKEEPING and isinstance(value, int | float | str) and value != ""
        ]
        if facts:
            yield f"{step}: {', '.join(facts)}"


def _spelled(value: float | str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else f"{value:.4g}" if isinstance(value, float) else value[:200]
