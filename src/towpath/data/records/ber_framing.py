"""Finding BER records by their tags and lengths alone, within limits, before a schema is applied to them."""

import re
from collections.abc import Iterator

import numpy as np

from towpath.data.records.codec import Block, BrokenFile, cut_short, too_long
from towpath.definitions.format import Format

_CONSTRUCTED, _LONG_TAG, _MORE = 0x20, 0x1F, 0x80
_MAX_TAG_BYTES = 5
_BLOCK_RECORDS = 20_000
_FOUR_LENGTH_BYTES = b"\x84"
_TOO_DEEP = "it nests deeper than the format's `max_nesting`"


class Malformed(Exception):
    pass


def blocks(chunks: Iterator[bytes], format: Format) -> Iterator[Block]:
    filler = re.compile(b"[%s]*" % bytes(format.filler) if format.filler else b"")
    rest, position = b"", 1
    for chunk in chunks:
        data, start, records = rest + chunk, 0, list[bytes]()
        while (start := skipped.end() if (skipped := filler.match(data, start)) else start) < len(data):
            try:
                end = end_of(data, start, format.max_nesting)
            except IndexError:
                end = len(data) + 1
            except Malformed as error:
                raise BrokenFile(
                    f"record {position:,}: {error}. There is no telling where the next one starts"
                ) from None
            if end - start > format.max_record_bytes:
                raise too_long(position, format)
            if end > len(data):
                break
            records.append(data[start:end])
            start, position = end, position + 1
            if len(records) == _BLOCK_RECORDS:
                yield Block.of(records, np.arange(position - len(records), position))
                records = []
        rest = data[start:]
        if records:
            yield Block.of(records, np.arange(position - len(records), position))
    if rest:
        raise cut_short(position)


def _after_tag(data: bytes, at: int) -> int:
    first, at = data[at], at + 1
    if first & _LONG_TAG == _LONG_TAG:
        limit = at + _MAX_TAG_BYTES
        while data[at] & _MORE:
            if (at := at + 1) == limit:
                raise Malformed("a tag is too long")
        at += 1
    return at


def _head(data: bytes, at: int) -> tuple[int, int | None]:
    """Where an element's content starts, and its length unless that is indefinite."""
    first, at = data[at], _after_tag(data, at)
    length, at = data[at], at + 1
    if length < _MORE:
        return at, length
    if length == _MORE:
        if not first & _CONSTRUCTED:
            raise Malformed("a primitive element has an indefinite length")
        return at, None
    if (end := at + length - _MORE) > len(data):
        raise IndexError
    return end, int.from_bytes(data[at:end])


def end_of(data: bytes, at: int, levels: int) -> int:
    if not levels:
        raise Malformed(_TOO_DEEP)
    at, length = _head(data, at)
    if length is not None:
        return at + length
    while data[at] or data[at + 1]:
        at = end_of(data, at, levels - 1)
    return at + 2


def with_definite_lengths(record: bytes, max_nesting: int) -> bytes:
    """asn1tools misreads indefinite lengths in extensible types, limits no nesting, and lets elements overlap."""
    try:
        return _definite(record, 0, max_nesting)[0] or record
    except IndexError:
        raise Malformed("an element is longer than the one that holds it") from None


def _definite(data: bytes, start: int, levels: int) -> tuple[bytes | None, int]:
    """The element if it had to be rewritten, and where it ends."""
    if not levels:
        raise Malformed(_TOO_DEEP)
    at, length = _head(data, start)
    end = None if length is None else at + length
    if end is not None and not data[start] & _CONSTRUCTED:
        return None, end
    parts, copied = [], at
    while (data[at] or data[at + 1]) if end is None else at < end:
        rewritten, following = _definite(data, at, levels - 1)
        if rewritten:
            parts += [data[copied:at], rewritten]
            copied = following
        at = following
    if end is not None and at > end:
        raise IndexError
    if end is not None and not parts:
        return None, end
    content = b"".join([*parts, data[copied:at]])
    return data[start : _after_tag(data, start)] + _FOUR_LENGTH_BYTES + len(content).to_bytes(
        4
    ) + content, end or at + 2
