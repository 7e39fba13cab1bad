"""YAML and JSON text to plain data, with the line of every value and none of YAML's silent conversions.

An unquoted scalar becomes a number or a boolean only if it would be written back letter for letter. So `NO`, `007`,
`1.10` and `12:30` stay text, and whatever does become a number can be turned into the text that was typed.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from towpath.errors import Invalid, Problem

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_BYTES = MAX_BYTES

Location = tuple[str | int, ...]
Lines = dict[Location, int]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


def plain_value(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "-0123456789" and len(text) < 25:
        for number in (int, float):
            with suppress(ValueError):
                value = number(text)
                if repr(value) == text and math.isfinite(value) and abs(value) < 2**63:
                    return value
    return text


def as_typed(value: bool | float | str) -> str:
    """The inverse of `plain_value`."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def load(text: str, file: str) -> list[tuple[Any, Lines]]:
    if len(text) > MAX_BYTES:
        raise Invalid(Problem(f"Definitions may be up to {MAX_BYTES >> 20} MB a file. Split this one.", file=file))
    try:
        events = yaml.parse(text, Loader=yaml.CSafeLoader)
        builder = _Builder(events, file)
        documents = [builder.document() for event in events if isinstance(event, yaml.DocumentStartEvent)]
    except yaml.MarkedYAMLError as error:
        raise Invalid(_syntax_problem(error, text, file)) from None
    except (yaml.YAMLError, UnicodeError):
        raise Invalid(Problem("This is not readable text. Save it as UTF-8.", file=file)) from None
    return [(data, lines) for data, lines in documents if data is not None]


def dump(documents: list[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = "|" if "\n" in text else "'" if plain_value(text) != text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(float, lambda dumper, number: dumper.represent_scalar("tag:yaml.org,2002:float", repr(number)))


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, file: str) -> Problem:
    line = error.problem_mark.line if error.problem_mark else 0
    shown = "".join(text.split("\n")[line : line + 1])
    if "nesting" in str(error.problem):
        hint = f"Definitions may nest {MAX_DEPTH} levels deep."
    elif "\t" in shown[: len(shown) - len(shown.lstrip())]:
        hint = "Indent with spaces, not tabs."
    elif "\xa0" in "".join(text.split("\n")[max(line - 1, 0) : line + 1]):
        hint = "This line or the one above has a no-break space, as text from a web page may. Type a plain one."
    elif shown.startswith("```"):
        hint = "Remove the lines of ``` that were copied along."
    elif "${" in shown:
        hint = 'Inside { } or [ ], put a look-up in quotes: "${params.x}".'
    else:
        hint = "Check the indentation, and quote text that holds ': ', ',' or '#', or starts with a sign."
    return Problem(f"This is not valid YAML: {error.problem}. {hint}", file=file, line=line + 1)


class _Builder:
    """Works on the parser's events, since PyYAML's composer has no limits and keeps the last of duplicate keys."""

    def __init__(self, events: Iterator[yaml.Event], file: str) -> None:
        self._events, self._file = events, file
        self._lines: Lines = {}
        self._anchors: dict[str | None, Any] = {}
        self._values = self._aliased_values = self._aliased_bytes = 0

    def document(self) -> tuple[Any, Lines]:
        self._lines, self._anchors, self._aliased_values = {}, {}, 0
        return self._value(next(self._events), ()), self._lines

    def _count(self, event: yaml.Event) -> None:
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._refuse(event, f"Definitions may hold up to {MAX_VALUES:,} values a file. Split this one.")

    def _refuse(self, event: yaml.Event, message: str) -> Invalid:
        return Invalid(Problem(message, file=self._file, line=_line(event)))

    def _value(self, event: Any, location: Location) -> Any:
        self._count(event)
        self._lines.setdefault(location, _line(event))
        if len(location) > MAX_DEPTH:
            raise self._refuse(event, f"Definitions may nest {MAX_DEPTH} levels deep.")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._refuse(event, f"There is no anchor &{event.anchor} above. Quote text that starts with *.")
            return self._copy(self._anchors[event.anchor], event, len(location))
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._refuse(event, "YAML tags are not supported. Quote text that starts with !.")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else plain_value(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, (*location, len(value))))
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, location: Location) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._refuse(key, "A key must be plain text. Quote text that starts with { or [.")
            here = (*location, key.value)
            if here in self._lines:
                raise self._refuse(key, f"The key '{key.value}' is already on line {self._lines[here]}. Keep one.")
            self._lines[here] = _line(key)
            value = self._value(next(self._events), here)
            if key.value != "<<" or key.style:
                mapping[key.value] = value
                continue
            for defaults in value if isinstance(value, list) else [value]:
                if not isinstance(defaults, dict):
                    raise self._refuse(key, "<< merges mappings only.")
                merged = defaults | merged
        return merged | mapping

    def _copy(self, value: Any, event: yaml.Event, depth: int) -> Any:
        self._count(event)
        self._aliased_values += 1
        self._aliased_bytes += len(
            "".join(value) if isinstance(value, dict) else value if isinstance(value, str) else ""
        )
        if self._aliased_values > MAX_ALIASED_VALUES or self._aliased_bytes > MAX_ALIASED_BYTES or depth > MAX_DEPTH:
            raise self._refuse(
                event,
                f"Aliases may add {MAX_ALIASED_VALUES:,} values and {MAX_ALIASED_BYTES >> 20} MB,"
                f" {MAX_DEPTH} levels deep.",
            )
        if isinstance(value, dict):
            return {key: self._copy(item, event, depth + 1) for key, item in value.items()}
        return [self._copy(item, event, depth + 1) for item in value] if isinstance(value, list) else value


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
