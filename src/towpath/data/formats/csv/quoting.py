"""Checks a block's quotes and line ends with vector operations, at a fraction of the cost of a regular expression."""

from typing import NamedTuple

import polars as pl

_QUOTE, _CR, _LF = b'"\r\n'


class Marks(NamedTuple):
    size: int
    """The bytes up to the end of the last complete record."""
    dropped: int
    """How many of these are quotes and CRs that are no part of a cell. Too high if a cell holds a CRLF."""
    empty_quoted: bool
    """False if no cell is written as two quotes."""


def survey(block: bytes, delimiter: str, quoted: bool) -> Marks | None:
    """None unless every quote opens a cell, closes it or is doubled inside it, and every CR is followed by an LF."""
    has_cr = b"\r" in block
    if not quoted and not has_cr:
        return Marks(len(block), 0, False)
    codes = pl.Series([block]).cast(pl.List(pl.UInt8))[0]
    size, dropped, empty_quoted = len(block), 0, False
    if quoted:
        is_quote = codes == _QUOTE
        if is_quote.sum() % 2:
            size = _before_open_record(block)
            codes, is_quote = codes[:size], is_quote[:size]
        if not size or block[size - 1] != _LF:
            return None
        # Quotes alternate between opening and closing; a doubled one closes and at once opens again.
        following = codes[1:].filter(is_quote[:-1])
        after_closing = following.gather_every(2, offset=1)
        before_opening = codes[:-1].filter(is_quote[1:]).gather_every(2, offset=int(block[0] == _QUOTE))
        edges = [ord(delimiter), _QUOTE, _LF]
        if not before_opening.is_in(edges).all() or not after_closing.is_in([*edges, _CR]).all():
            return None
        doubled = int((after_closing == _QUOTE).sum())
        dropped = len(following) - doubled
        empty_quoted = (following == _QUOTE).sum() > doubled
    if has_cr:
        after_cr = codes[1:].filter(codes[:-1] == _CR)
        if block[size - 1] == _CR or (after_cr != _LF).any():
            return None
        dropped += len(after_cr)
    return Marks(size, dropped, empty_quoted)


def _before_open_record(block: bytes) -> int:
    """Where the last record starts, in a block that ends inside quotes."""
    opening = block.rfind(b'"')
    while True:
        closing = block.rfind(b'"', 0, opening)
        start = block.rfind(b"\n", closing + 1, opening) + 1
        if start or closing < 0:
            return start
        opening = block.rfind(b'"', 0, closing)
