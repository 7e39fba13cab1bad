"""Documents in a form that survives JavaScript, which makes 1 of 1.0, rounds long numbers and sorts numbered keys.

Such numbers travel as their text. Such keys get an invisible mark in front, as in `web/src/library/forms/schema.ts`.
"""

import re
from collections.abc import Iterator
from typing import Any

from towpath.definitions.yaml_text import as_typed, plain_value

KEY_MARK = "\u2060"
_NUMBERED = re.compile(f"{KEY_MARK}*(0|[1-9][0-9]*)")


def portable(value: Any) -> Any:
    if isinstance(value, dict):
        return {KEY_MARK + key if _NUMBERED.fullmatch(key) else key: portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [portable(item) for item in value]
    return as_typed(value) if _is_fragile(value) else value


def exact(value: Any, quoted: frozenset[str] = frozenset()) -> Any:
    """The inverse of `portable`. `1.0` is a number again, as if typed in YAML, unless it is among `quoted`."""
    if isinstance(value, dict):
        return {
            key.removeprefix(KEY_MARK) if _NUMBERED.fullmatch(key) else key: exact(item, quoted)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [exact(item, quoted) for item in value]
    if isinstance(value, str) and value not in quoted and _is_fragile(number := plain_value(value)):
        return number
    return value


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def fingerprint(value: Any) -> str:
    """Equal for values that an editor cannot tell apart."""
    return repr(portable(value))


def _is_fragile(value: Any) -> bool:
    if isinstance(value, float):
        return value.is_integer() or "e" in repr(value)
    return isinstance(value, int) and abs(value) > 2**53
