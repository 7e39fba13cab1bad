"""Where each value of a YAML document stands in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_DASH = re.compile(r"^(?:[^#\n]*?\s)??(-)(?=\s)", re.MULTILINE)


@dataclass(eq=False)
class Span:
    """A block collection reaches from its first key or dash to the end of its last line."""

    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    anchor: str | None = None
    style: str = ""
    """Of a scalar: its quote, `|` or `>`."""
    is_block: bool = False
    entries: list["Entry"] = field(default_factory=list)


@dataclass(eq=False)
class Entry:
    start: int
    """At its key, its dash, or else its value."""
    value: Span
    key: str = ""
    key_end: int = 0
    merges: bool = False


def line_end(text: str, index: int) -> int:
    return found if (found := text.find("\n", index)) >= 0 else len(text)


def line_start(text: str, index: int) -> int:
    return text.rfind("\n", 0, index) + 1


def spans(text: str) -> Span:
    """`text` is one document that `yaml_text.load` accepts."""
    events = yaml.parse(text, Loader=yaml.CSafeLoader)
    return _Reader(text, events).span(next(each for each in events if isinstance(each, yaml.NodeEvent)))


def comments(text: str) -> list[str]:
    """Whatever follows a # between two tokens, or on the first line of a block of text."""
    reader, found, position = _Reader(text, iter(())), list[str](), 0
    for token in yaml.scan(text, Loader=yaml.CSafeLoader):
        start = reader.at(token.start_mark)
        is_block = getattr(token, "style", None) in ("|", ">")
        found += re.findall("#.*", text[position : line_end(text, start) if is_block else start])
        position = max(position, reader.at(token.end_mark))
    return found


class _Reader:
    def __init__(self, text: str, events: Iterator[Any]) -> None:
        self._text, self._events = text, events
        self._lines = [0, *(each.end() for each in _BREAK.finditer(text)), len(text)]

    def at(self, mark: Any) -> int:
        # A mark's own index counts bytes in some builds of libyaml, and characters in others.
        return int(self._lines[mark.line] + mark.column)

    def span(self, event: Any) -> Span:
        start, end = self.at(event.start_mark), self.at(event.end_mark)
        if isinstance(event, yaml.AliasEvent):
            return Span("alias", start, end, event.anchor)
        if isinstance(event, yaml.ScalarEvent):
            return Span("scalar", start, start + len(self._text[start:end].rstrip()), event.anchor, event.style or "")
        is_list = isinstance(event, yaml.SequenceStartEvent)
        span = Span("list" if is_list else "mapping", start, end, event.anchor, is_block=not event.flow_style)
        while not isinstance(item := next(self._events), yaml.CollectionEndEvent):
            if is_list:
                value = self.span(item)
                span.entries.append(Entry(self._dash(span) if span.is_block else value.start, value))
            else:
                key, merges = self.span(item), item.value == "<<" and not item.style
                span.entries.append(Entry(key.start, self.span(next(self._events)), item.value, key.end, merges))
        if span.is_block:
            span.start, span.end = span.entries[0].start, line_end(self._text, span.entries[-1].value.end)
        elif start == end:  # A pair without braces, as in [a: 1], is kept or replaced as a whole.
            span.end, span.entries = span.entries[0].value.end, []
        else:
            span.end = self.at(item.end_mark)
        return span

    def _dash(self, span: Span) -> int:
        if not span.entries and self._text[span.start] == "-":
            return span.start
        after = span.entries[-1].value.end if span.entries else span.start
        found = _DASH.search(self._text, after)
        assert found
        return found.start(1)
