"""Which of the records in a file are meant: an integer whose lowest bit stands for the first."""

import zlib
from collections.abc import Iterable, Iterator


def everything(count: int) -> int:
    return (1 << count) - 1


def of(indexes: Iterable[int], count: int) -> int:
    digits = bytearray(b"0" * (count + 1))
    for index in indexes:
        digits[count - index] = ord("1")
    return int(digits, 2)


def indexes(members: int) -> Iterator[int]:
    digits, index = f"{members:b}"[::-1], -1
    while (index := digits.find("1", index + 1)) >= 0:
        yield index


def pack(members: int) -> bytes:
    return zlib.compress(members.to_bytes(-(-members.bit_length() // 8), "little"), 1) if members else b""


def unpack(packed: bytes) -> int:
    return int.from_bytes(zlib.decompress(packed), "little") if packed else 0
