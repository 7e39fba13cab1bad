"""Checks a block's quotes, line ends and cell counts without parsing it: a bit for each byte, 64 at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_QUOTE, _CR, _LF = b'"\r\n'
_SLICE_BYTES = 1 << 19
"""Each is compared several times while it is in the processor's cache."""
_Bits = NDArray[np.uint64]
_Positions = NDArray[np.intp]


class Survey(NamedTuple):
    size: int
    """The bytes up to the end of the last complete record."""
    filled: NDArray[np.bool_]
    """For each record, whether it has more than delimiters."""
    empty_quoted: bool
    """Whether any cell is written as two quotes."""


def survey(block: bytes, delimiter: str, width: int) -> Survey | None:
    """None unless the block is regular.

    Every quote then opens a cell, closes it or is doubled inside it, every CR is followed by an LF, and every record
    has `width` cells or is an empty line.
    """
    codes = np.frombuffer(block, np.uint8)
    bits = _marks(codes, [ord(delimiter), _LF, *(code for code in (_QUOTE, _CR) if code in block)])
    delimiters, line_ends, empty_quoted = bits[ord(delimiter)], bits[_LF], False
    if _CR in bits and _any_before(len(block), bits[_CR] & ~_before(bits[_LF])):
        return None
    if _QUOTE in bits:
        inside = _inside(bits[_QUOTE])
        delimiters, line_ends = delimiters & ~inside, line_ends & ~inside
    ends = _positions(line_ends)
    size = int(ends[-1]) + 1 if len(ends) else 0
    if not size or (size < len(block) and _QUOTE not in bits):
        return None
    if _QUOTE in bits:
        # A doubled quote closes, and at once opens again.
        opening = bits[_QUOTE] & inside
        closing = bits[_QUOTE] ^ opening
        edges = delimiters | bits[_LF] | bits[_QUOTE] | bits.get(_CR, np.uint64(0))
        after_edge = _after(edges)
        after_edge[0] |= np.uint64(1)
        if _any_before(size, (opening & ~after_edge) | (closing & ~_before(edges))):
            return None
        empty_quoted = _any_before(size, opening & ~_after(closing) & _before(closing & ~_before(opening)))
    counts = np.diff(_count_before(delimiters, ends), prepend=0)
    lengths = np.diff(ends, prepend=-1) - 1
    if _CR in bits:
        lengths -= codes[ends - 1] == _CR
    return Survey(size, lengths > counts, empty_quoted) if ((counts == width - 1) | (lengths == 0)).all() else None


def _marks(codes: NDArray[np.uint8], wanted: list[int]) -> dict[int, _Bits]:
    """Where each of the wanted bytes is."""
    packed = {code: np.zeros((len(codes) // 64 + 1) * 8, np.uint8) for code in wanted}
    for start in range(0, len(codes), _SLICE_BYTES):
        part = codes[start : start + _SLICE_BYTES]
        for code, own in packed.items():
            own[start // 8 : (start + len(part) + 7) // 8] = np.packbits(part == code, bitorder="little")
    return {code: own.view("<u8") for code, own in packed.items()}


def _positions(bits: _Bits) -> _Positions:
    """Each round takes the lowest bit of every word that has one left."""
    indexes = np.flatnonzero(bits != 0)
    words = bits[indexes]
    counts = np.bitwise_count(words)
    slots, positions = np.cumsum(counts, dtype=np.intp) - counts, np.empty(counts.sum(), np.intp)
    while len(words):
        lowered = words - 1
        positions[slots] = indexes * 64 + np.bitwise_count(lowered & ~words)
        left = np.flatnonzero(words & lowered != 0)
        words, indexes, slots = words[left] & lowered[left], indexes[left], slots[left] + 1
    return positions


def _inside(quotes: _Bits) -> _Bits:
    """From each opening quote up to its closing one: wherever an odd number of quotes has come."""
    odd = quotes.copy()
    for distance in (1, 2, 4, 8, 16, 32):
        odd ^= odd << distance
    odd[1:] ^= -np.bitwise_xor.accumulate(odd[:-1] >> 63)
    return odd


def _after(bits: _Bits) -> _Bits:
    moved = bits << np.uint64(1)
    moved[1:] |= bits[:-1] >> 63
    return moved


def _before(bits: _Bits) -> _Bits:
    moved = bits >> np.uint64(1)
    moved[:-1] |= bits[1:] << 63
    return moved


def _count_before(bits: _Bits, positions: _Positions) -> _Positions:
    indexes = positions >> 6
    counts: _Positions = np.cumsum(np.bitwise_count(bits), dtype=np.intp)[indexes]
    counts -= np.bitwise_count(bits[indexes] >> (positions & 63).view(np.uint64))
    return counts


def _any_before(position: int, bits: _Bits) -> bool:
    word, bit = divmod(position, 64)
    return bool(bits[:word].any() or int(bits[word]) % (1 << bit))
