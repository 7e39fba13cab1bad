"""Splits JSON text into records, as batches with a column of source text for each key."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, pairwise

import msgspec
import polars as pl

from towpath.data.formats.batches import origins
from towpath.data.formats.contract import ReadSettings, Source
from towpath.data.formats.json import regular
from towpath.data.formats.json.objects import Object, source_texts
from towpath.data.formats.limits import MAX_NESTING, MAX_RECORD_BYTES, check_record_size
from towpath.data.formats.overlap import side_by_side
from towpath.data.formats.text import line_blocks, undecodable
from towpath.errors import StepError
from towpath.sdk import Rows

_decode_object = msgspec.json.Decoder(Object).decode
_decode_objects = msgspec.json.Decoder(list[Object]).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_ONE_OBJECT_A_LINE = re.compile(rb"\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")
_STRUCTURE = re.compile(rb"[,\[\]{}]")
_CAUSES = {
    (b"NaN", b"Infinity", b"-Infinity"): "it holds NaN or Infinity, for which JSON needs null",
    (b"//", b"/*", b"#"): "it holds a comment",
    (b"'",): "it has single quotes, where JSON needs double ones",
}
_LONG_RECORD_ADVICE = "Give the records as a top-level array, or as JSON Lines."


def too_deep(where: str) -> StepError:
    return StepError(f"{where}: values are nested more than {MAX_NESTING} levels deep, which is the limit.")


def from_lines(chunks: Iterator[bytes], source: Source, settings: ReadSettings) -> Rows:
    line = 1
    for block, split in side_by_side(lambda block: (block, regular.split(block, regular.LINES)), line_blocks(chunks)):
        if not block.endswith((b"\n", b"\r")):
            check_record_size(len(block), f"{source.name}, line {line}", "If it is one array, set `format: json`.")
        if split:
            yield _numbered(split[0], line)
            line += split[0].height
            block = block[split[1] :]
        _check_utf8(block, line, source, settings)
        lines = block.splitlines()
        positions = range(line, line + len(lines))
        try:
            objects = list(map(_decode_object, lines))
        except (msgspec.DecodeError, RecursionError):
            objects = None
        if objects is None or lost_a_key(block, objects):
            yield from _one_by_one(lines, positions, source, "line")
        else:
            yield from source_texts(objects, positions, source.name)
        line += len(lines)


def from_document(chunks: Iterator[bytes], source: Source, settings: ReadSettings) -> Rows:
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
        raise StepError(
            f"{source.name} starts with neither a JSON array nor an object. Remove any comment or other text above"
            " it. If it is not JSON, set `format`."
        )
    return _from_array(iter([head + b"]"]), source, settings)


def _from_array(chunks: Iterator[bytes], source: Source, settings: ReadSettings) -> Rows:
    """Takes what follows the opening bracket, and parses it as a series of shorter arrays."""
    record = line = 1
    rest = b""
    for chunk, following in pairwise(chain(chunks, [None])):
        rest += chunk or b""
        if split := regular.split(rest, regular.ITEMS):
            yield _numbered(split[0], record)
            record += split[0].height
            line += rest.count(b"\n", 0, split[1])
            rest = rest[split[1] :]
        if following is None:
            piece = b"[" + rest
        elif split and len(rest) <= MAX_RECORD_BYTES // 8:  # Most likely one unfinished record.
            continue
        elif (comma := _last_outer_comma(rest, f"{source.name}, at or after record {record}")) < 0:
            check_record_size(len(rest), f"{source.name}, record {record}", _LONG_RECORD_ADVICE)
            continue
        else:
            piece, rest = b"".join((b"[", memoryview(rest)[:comma], b"]")), rest[comma + 1 :]
        _check_utf8(piece, line, source, settings)
        records, count = _parse_array(piece, record, line, source)
        if not count and (record > 1 or following is not None):  # A comma without an item on each side.
            raise _malformed(source, line, "is not valid")
        yield from records
        record += count
        line += piece.count(b"\n")


def _parse_array(piece: bytes, record: int, line: int, source: Source) -> tuple[Rows, int]:
    try:
        with suppress(msgspec.ValidationError):
            objects = _decode_objects(piece)
            if not lost_a_key(piece, objects):
                return source_texts(objects, range(record, record + len(objects)), source.name), len(objects)
        items = [bytes(item) for item in _decode_items(piece)]
    except RecursionError:
        raise too_deep(f"{source.name}, at or after record {record}") from None
    except msgspec.DecodeError as error:
        offset = re.search(r"\(byte (\d+)\)", str(error))
        line += piece.count(b"\n", 0, int(offset[1]) if offset else len(piece.rstrip()))
        raise _malformed(source, line, f"is not valid{_cause(piece, error)}" if offset else "is cut short") from None
    return _one_by_one(items, range(record, record + len(items)), source, "record"), len(items)


def _cause(text: bytes, error: msgspec.DecodeError) -> str:
    """What other programs and people write, though JSON does not allow it."""
    if "trailing comma" in str(error):
        return ": a comma follows the last item"
    offset = re.search(r"\(byte (\d+)\)", str(error))
    rest = text[int(offset[1]) :] if offset else b""
    return next((f": {cause}" for starts, cause in _CAUSES.items() if rest.startswith(starts)), "")


def _malformed(source: Source, line: int, fault: str) -> StepError:
    return StepError(f"{source.name}, line {line}: the JSON {fault}. If it is not JSON, set `format`.")


def _one_by_one(texts: list[bytes], positions: range, source: Source, unit: str) -> Rows:
    objects: list[Object] = []
    kept: list[int] = []
    for position, text in zip(positions, texts, strict=True):
        try:
            decoded = _decode_object(text)
        except RecursionError:
            raise too_deep(f"{source.name}, {unit} {position}") from None
        except msgspec.DecodeError as error:
            if text.strip():
                is_json, cause = isinstance(error, msgspec.ValidationError), _cause(text, error)
                reason = "it is not a JSON object" if is_json else f"it is not valid JSON{cause}"
                if unit == "line" and position == 1 and not cause:
                    reason += " (if the file is one array or one object, set `format: json`)"
                source.bad_record(position, text.decode(), reason)
        else:
            if lost_a_key(text, [decoded]):
                source.bad_record(position, text.decode(), "it has the same key twice")
            else:
                objects.append(decoded)
                kept.append(position)
    return source_texts(objects, kept, source.name)


def _numbered(sources: pl.DataFrame, first: int) -> pl.DataFrame:
    return sources.hstack([origins(range(first, first + sources.height))])


def lost_a_key(text: bytes, objects: list[Object]) -> bool:
    """Of a key that occurs twice, the decoder keeps one. Encoded again, the objects then have fewer strings."""
    return _masked(text).count(b'"') != _masked(msgspec.json.encode(objects)).count(b'"')


def _masked(text: bytes) -> bytes:
    """Text of the same length in which every quote opens or closes a string."""
    return text.replace(b"\\\\", b"__").replace(b'\\"', b"__") if b"\\" in text else text


def _last_outer_comma(text: bytes, where: str) -> int:
    """Where the last comma between two items is, in text that starts with an item; -1 if there is none."""
    parts = _masked(text).split(b'"')  # The even ones are outside strings.
    outside = b"".join(parts[::2])
    depth = outside.count(b"{") + outside.count(b"[") - outside.count(b"}") - outside.count(b"]")
    if depth > MAX_NESTING + 1:
        raise too_deep(where)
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
        if not text.isascii():
            text.decode()
    except UnicodeDecodeError as error:
        line += text.count(b"\n", 0, error.start)
        raise undecodable(f"{source.name}, line {line}", settings) from None
