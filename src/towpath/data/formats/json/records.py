"""Splits JSON text into objects whose values are still their source text."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import msgspec

from towpath.data.formats.contract import ReadSettings, Source
from towpath.data.formats.limits import MAX_NESTING, MAX_RECORD_BYTES, check_record_size
from towpath.data.formats.text import line_blocks, undecodable
from towpath.errors import StepError

Object = dict[str, msgspec.Raw]

_decode_object = msgspec.json.Decoder(Object).decode
_decode_objects = msgspec.json.Decoder(list[Object]).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_ONE_OBJECT_A_LINE = re.compile(rb"\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_STRUCTURE = re.compile(rb"[,\[\]{}]")
_LONG_RECORD_ADVICE = "Give the records as a top-level array, or as JSON Lines."


class Records(NamedTuple):
    objects: list[Object]
    positions: Sequence[int]


def too_deep(where: str) -> StepError:
    return StepError(f"{where}: values are nested more than {MAX_NESTING} levels deep, which is the limit.")


def from_lines(chunks: Iterator[bytes], source: Source, settings: ReadSettings) -> Iterator[Records]:
    line = 1
    for block in line_blocks(chunks):
        if not block.endswith((b"\n", b"\r")):
            check_record_size(len(block), f"{source.name}, line {line}", "If it is one array, set `format: json`.")
        _check_utf8(block, line, source, settings)
        lines = block.splitlines()
        positions = range(line, line + len(lines))
        try:
            records = Records(list(map(_decode_object, lines)), positions)
        except (msgspec.DecodeError, RecursionError):
            records = _one_by_one(lines, positions, source, "line")
        yield records
        line += len(lines)


def from_document(chunks: Iterator[bytes], source: Source, settings: ReadSettings) -> Iterator[Records]:
    head = b""
    for chunk in chunks:
        head += chunk
        if len(head) > MAX_RECORD_BYTES or head.lstrip().startswith(b"[") or _ONE_OBJECT_A_LINE.match(head.lstrip()):
            break
    text = head.lstrip()
    if text.startswith(b"["):
        return _from_array(chain([head.replace(b"[", b"", 1)], chunks), source, settings)
    if _ONE_OBJECT_A_LINE.match(text):  # Many tools name their JSON Lines .json.
        return from_lines(chain([head], chunks), source, settings)
    check_record_size(len(head), source.name, _LONG_RECORD_ADVICE)
    if not text:
        raise StepError(f"{source.name} is empty. A JSON file without records holds [].")
    if not text.startswith(b"{"):
        _check_utf8(head, 1, source, settings)
        raise StepError(f"{source.name} holds neither a JSON array nor an object. If it is not JSON, set `format`.")
    return _from_array(iter([head + b"]"]), source, settings)


def _from_array(chunks: Iterator[bytes], source: Source, settings: ReadSettings) -> Iterator[Records]:
    """Takes what follows the opening bracket, and parses it as a series of shorter arrays."""
    record = line = 1
    rest = b""
    for chunk in chain(chunks, [None]):
        if chunk is None:
            piece = b"[" + rest
        else:
            rest += chunk
            comma = _last_outer_comma(rest)
            if comma < 0:
                check_record_size(len(rest), f"{source.name}, record {record}", _LONG_RECORD_ADVICE)
                continue
            piece, rest = b"".join((b"[", memoryview(rest)[:comma], b"]")), rest[comma + 1 :]
        _check_utf8(piece, line, source, settings)
        records, count = _parse_array(piece, record, line, source)
        if not count and (record > 1 or chunk is not None):  # A comma without an item on each side.
            raise _malformed(source, line, "is not valid")
        yield records
        record += count
        line += piece.count(b"\n")


def _parse_array(piece: bytes, record: int, line: int, source: Source) -> tuple[Records, int]:
    try:
        try:
            objects = _decode_objects(piece)
            return Records(objects, range(record, record + len(objects))), len(objects)
        except msgspec.ValidationError:
            items = [bytes(item) for item in _decode_items(piece)]
    except RecursionError:
        raise too_deep(f"{source.name}, at or after record {record}") from None
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line += piece.count(b"\n", 0, int(offset[1]) if offset else len(piece.rstrip()))
        raise _malformed(source, line, "is not valid" if offset else "is cut short") from None
    return _one_by_one(items, range(record, record + len(items)), source, "record"), len(items)


def _malformed(source: Source, line: int, fault: str) -> StepError:
    return StepError(f"{source.name}, line {line}: the JSON {fault}. If it is not JSON, set `format`.")


def _one_by_one(texts: list[bytes], positions: range, source: Source, unit: str) -> Records:
    objects: list[Object] = []
    kept: list[int] = []
    for position, text in zip(positions, texts, strict=True):
        try:
            objects.append(_decode_object(text))
            kept.append(position)
        except RecursionError:
            raise too_deep(f"{source.name}, {unit} {position}") from None
        except msgspec.DecodeError as error:
            if text.strip():
                reason = (
                    "it is not a JSON object" if isinstance(error, msgspec.ValidationError) else "it is not valid JSON"
                )
                if unit == "line" and position == 1:
                    reason += " (if the file is one array or one object, set `format: json`)"
                source.bad_record(position, text.decode(), reason)
    return Records(objects, kept)


def _last_outer_comma(text: bytes) -> int:
    """Where the last comma between two items is, in text that starts with an item; -1 if there is none."""
    unescaped = text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text
    parts = unescaped.split(b'"')  # The even ones are outside strings.
    outside = b"".join(parts[::2])
    depth = outside.count(b"{") + outside.count(b"[") - outside.count(b"}") - outside.count(b"]")
    start = len(text) + 1
    for index in reversed(range(len(parts))):
        start -= len(parts[index]) + 1
        if index % 2 == 0:
            part = parts[index]
            for mark in _STRUCTURE.finditer(part[::-1]):
                if mark[0] != b",":
                    depth += 1 if mark[0] in b"]}" else -1
                elif depth <= 0:
                    return start + len(part) - mark.end()
    return -1


def _check_utf8(text: bytes, line: int, source: Source, settings: ReadSettings) -> None:
    try:
        text.decode()
    except UnicodeDecodeError as error:
        line += text.count(b"\n", 0, error.start)
        raise undecodable(f"{source.name}, line {line}", settings) from None
