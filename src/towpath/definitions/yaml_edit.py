"""A definition's own text: cutting it from a file, and changing no more of it than a change to the document needs."""

import re
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec

from towpath.definitions import yaml_style, yaml_text
from towpath.definitions.yaml_spans import Entry, Span, comments, line_end, line_start, spans
from towpath.errors import Invalid

Fingerprint = Callable[[Any], str]
"""Equal for values that count as the same. By default `repr`: the order of keys can matter, and 1 is not true."""
Pair = tuple[Entry | None, str, Any, Any]
"""The entry to start from, the key, what the entry holds, and what it should hold."""

_DOCUMENT_START = re.compile(r"^---(?:[ \t]+|$)\n?", re.MULTILINE)
_DIRECTIVE_OR_END = re.compile(r"^(?:%(?:YAML|TAG) .*|\.\.\.[ \t]*)$\n?", re.MULTILINE)
_CONTENT = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)
_MOST_COMPARISONS = 40_000


def split(text: str) -> list[str]:
    """The text of each document, with the comments around it. JSON has nothing worth keeping, and gives ''."""
    documents, loose = list[str](), ""
    for part in _DOCUMENT_START.split(_DIRECTIVE_OR_END.sub("", text.removeprefix("\ufeff").replace("\r\n", "\n"))):
        if _CONTENT.search(part):
            documents.append(loose + part)
            loose = ""
        else:
            loose += part
    if documents:
        documents[-1] += loose
    return ["" if _is_json(each) else each.removesuffix("\n") + "\n" for each in documents]


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return isinstance(msgspec.json.decode(text), dict)
    return False


def rewrite(text: str, data: dict[str, Any], fingerprint: Fingerprint = repr) -> str:
    """Text that reads as `data`, and differs from `text` as little as can be. '' if no text reads as `data`."""

    def agrees(read: dict[str, Any] | None) -> bool:
        # Only at the top does the order of keys never mean anything.
        return read is not None and fingerprint(sorted(read.items())) == fingerprint(sorted(data.items()))

    if agrees(old := _mapping_in(text)):
        return text
    if old and agrees(_mapping_in(edited := _Editor(text, fingerprint).document(old, data))):
        return edited
    # Written afresh, the comments have no place of their own any more.
    fresh = "\n".join([*(comments(text) if old else ()), yaml_style.block(data, 0), ""])
    return fresh if agrees(_mapping_in(fresh)) else ""


def _mapping_in(text: str) -> dict[str, Any] | None:
    with suppress(Invalid):
        match yaml_text.load(text, ""):
            case [(dict() as data, _)]:
                return data
    return None


class _Editor:
    """Writes from top to bottom, so it knows at each alias what the anchor has become."""

    def __init__(self, text: str, fingerprint: Fingerprint) -> None:
        self._text, self._print, self._root = text, fingerprint, spans(text)
        self._anchors: dict[str | None, Any] = {}

    def document(self, old: dict[str, Any], new: dict[str, Any]) -> str:
        root, order = self._root, [key for key in old if key in new]
        for before, key in zip([None, *new], new, strict=False):
            if key not in old:
                order.insert(0 if before is None else order.index(before) + 1, key)
        new = {key: new[key] for key in order}
        if not root.is_block:
            return self._text[: root.start] + self._flow(root, old, new) + self._text[root.end :]
        top = line_start(self._text, root.start)
        return self._text[:top] + self._block(root, top, old, new) + self._text[root.end :]

    def _kept(self, span: Span, old: Any, new: Any) -> str | None:
        """The text of a value that is no block collection, unless it has to be written afresh."""
        text = self._text[span.start : span.end]
        if span.kind == "alias":
            holds = span.anchor in self._anchors and self._print(self._anchors[span.anchor]) == self._print(new)
            return text if holds else None
        if span.entries and type(old) is type(new):
            text = self._flow(span, old, new)
        elif self._print(old) != self._print(new):
            return None
        self._note(span, new)
        return text

    def _note(self, span: Span, value: Any) -> str:
        if not span.anchor or span.kind == "alias":
            return ""
        self._anchors[span.anchor] = value
        return f" &{span.anchor}"

    def _block(self, span: Span, top: int, old: Any, new: Any) -> str:
        """The lines from `top`. The comments above an entry move, and go, with it."""
        text, column = self._text, span.start - line_start(self._text, span.start)
        tops = [top, *(line_end(text, entry.value.end) + 1 for entry in span.entries)]
        above = {each: text[at : line_start(text, each.start)] for each, at in zip(span.entries, tops, strict=False)}
        lines = []
        for entry, key, was, value in self._pairs(span, old, new):
            if entry:
                lines.append(above[entry] + " " * column + self._block_entry(span, entry, key, column, was, value))
            else:
                lines.append(yaml_style.block({key: value} if span.kind == "mapping" else [value], column))
        return "\n".join(lines)

    def _block_entry(self, parent: Span, entry: Entry, key: str, column: int, old: Any, new: Any) -> str:
        text, span, in_list = self._text, entry.value, parent.kind == "list"
        label, after = ("-", entry.start + 1) if in_list else (self._key(entry, key), entry.key_end)
        comment = text[span.end : line_end(text, span.end)]
        if entry.merges:
            return text[entry.start : span.end] + comment
        if span.is_block and new and type(old) is type(new):
            top = min(line_end(text, after) + 1, span.start)
            lines = self._block(span, top, old, new)
            self._note(span, new)
            return label + text[after:top] + (lines if text[top - 1] == "\n" else lines.lstrip())
        if not span.is_block and (kept := self._kept(span, old, new)) is not None:
            return label + text[after : span.start] + kept + comment
        if span.is_block or span.style in ("|", ">"):
            found = re.search(r"\s+#.*", text[after : line_end(text, after)])
            comment = found[0] if found else ""
        anchor = self._note(span, new)
        behind = yaml_style.behind_dash if in_list and not anchor else yaml_style.behind_key
        first, line_break, rest = behind(new, column, span.style).partition("\n")
        return f"{label}{'' if in_list else ':'}{anchor}{first}{comment}{line_break}{rest}"

    def _key(self, entry: Entry, key: str) -> str:
        return self._text[entry.start : entry.key_end] if key == entry.key else yaml_style.key_text(key)

    def _flow(self, span: Span, old: Any, new: Any) -> str:
        """What stands behind an entry, a comma and perhaps a comment, moves with it."""
        text, entries = self._text, span.entries
        ends = [*(entry.start for entry in entries[1:]), span.end - 1]
        behind = {entry: text[entry.value.end : end] for entry, end in zip(entries, ends, strict=True)}
        opening, closing = text[span.start : entries[0].start], behind[entries[-1]]
        comma = ",\n" + opening.rpartition("\n")[2] if "\n" in opening else ", "
        pairs, parts = self._pairs(span, old, new), [opening]
        for number, (entry, key, was, value) in enumerate(pairs, 1):
            gap = behind[entry] if entry else ""
            if number == len(pairs):
                gap = gap if "#" in gap else re.sub(r"[ \t]*#.*", "", closing)
            elif entry is None or entry is entries[-1]:
                gap = "," + gap.lstrip(",").rstrip() + (comma[1:] if "\n" in comma else "\n ") if "#" in gap else comma
            parts += [self._flow_entry(span, entry, key, was, value), gap]
        return "".join(parts) + text[span.end - 1]

    def _flow_entry(self, parent: Span, entry: Entry | None, key: str, old: Any, new: Any) -> str:
        in_list = parent.kind == "list"
        if entry is None:
            return ("" if in_list else f"{yaml_style.key_text(key)}: ") + yaml_style.inline(new)
        if entry.merges:
            return self._text[entry.start : entry.value.end]
        if (kept := self._kept(entry.value, old, new)) is not None:
            return kept if in_list else self._key(entry, key) + self._text[entry.key_end : entry.value.start] + kept
        fresh = f"{self._note(entry.value, new)} {yaml_style.inline(new, quote=entry.value.style)}"
        return fresh.lstrip() if in_list else f"{self._key(entry, key)}:{fresh}"

    def _pairs(self, span: Span, old: Any, new: Any) -> list[Pair]:
        if span.kind == "list":
            origins = _origins(old, new, self._print)
            return [
                (None, "", None, item) if at is None else (span.entries[at], "", old[at], item)
                for at, item in zip(origins, new, strict=True)
            ]
        own = {entry.key: entry for entry in span.entries if not entry.merges}
        for was, key in zip(old, new, strict=False):
            if was in own and was not in new and key not in old and self._print(old[was]) == self._print(new[key]):
                own[key] = own.pop(was)  # It was renamed.
        pairs = {key: (own.get(key), key, old[own[key].key] if key in own else None, new[key]) for key in new}
        merge = next((entry for entry in span.entries if entry.merges), None)
        merged = self._merged(merge.value, old) if merge else {}
        # A merge cannot take a key away, and puts its keys first.
        if not merged or list(new)[: len(merged)] != list(merged):
            return list(pairs.values())
        written = [
            pair
            for key, pair in pairs.items()
            if key in own or key not in merged or self._print(merged[key]) != self._print(new[key])
        ]
        written.sort(key=lambda pair: pair[0].start if pair[0] else len(self._text))
        if list(merged | {pair[1]: None for pair in written}) != list(new):
            written.sort(key=lambda pair: list(new).index(pair[1]))
        place = sum(1 for entry, *_ in written if entry and merge and entry.start < merge.start)
        return [*written[:place], (merge, "<<", None, None), *written[place:]]

    def _merged(self, span: Span, old: dict[str, Any]) -> dict[str, Any]:
        """What `<<` brings by now. Nothing, if one of its anchors is gone."""
        merged: dict[str, Any] = {}
        for source in [entry.value for entry in span.entries] if span.kind == "list" else [span]:
            if source.kind == "mapping":
                defaults = _mapping_in(self._text[source.start : source.end])
                self._note(source, defaults)
            else:
                defaults = self._anchors.get(source.anchor)
            if not isinstance(defaults, dict):
                return {}
            merged = defaults | merged
        return merged


def _origins(old: list[Any], new: list[Any], fingerprint: Fingerprint) -> list[int | None]:
    """For each new item, the old one that it is, or was made from."""
    before, after = list(map(fingerprint, old)), list(map(fingerprint, new))
    origins: dict[int, int] = {}
    # Both ends first, so that equal items are told apart by their neighbours.
    for ends in (
        zip(range(len(new)), range(len(old)), strict=False),
        zip(reversed(range(len(new))), reversed(range(len(old))), strict=False),
    ):
        start = len(origins)
        for at, origin in ends:
            if min(at, origin) < start or after[at] != before[origin]:
                break
            origins[at] = origin
    unused: dict[str, deque[int]] = defaultdict(deque)
    for origin in sorted(set(range(len(old))) - set(origins.values())):
        unused[before[origin]].append(origin)
    for at, mark in enumerate(after):
        if at not in origins and unused[mark]:
            origins[at] = unused[mark].popleft()
    left = {origin for each in unused.values() for origin in each}
    changed = [at for at in range(len(new)) if at not in origins]
    is_small = len(left) * len(changed) <= _MOST_COMPARISONS
    candidates = [(at, origin) for at in changed for origin in (left if is_small else left & {at})]
    for unlikeness, _, at, origin in sorted((-_likeness(old[o], new[n]), abs(n - o), n, o) for n, o in candidates):
        if unlikeness < 0 and at not in origins and origin in left:
            origins[at] = origin
            left.remove(origin)
    return [origins.get(at) for at in range(len(new))]


def _likeness(old: Any, new: Any) -> int:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return int(isinstance(old, dict) == isinstance(new, dict))
    if "id" in old and old["id"] == new.get("id"):
        return 1000
    if old.get("uses") != new.get("uses"):
        return 0  # Another step, which must not inherit this one's comments.
    return sum(3 if old[key] == new[key] else 1 for key in old.keys() & new.keys())
