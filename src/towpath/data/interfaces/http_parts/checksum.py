"""Telling one body from another, at a small part of a hash's cost. Nothing here relies on it against an adversary."""

from collections.abc import Iterable

from isal.isal_zlib import crc32


class Checksum:
    def __init__(self, pieces: Iterable[bytes] = ()) -> None:
        self.size = self._crc = 0
        for piece in pieces:
            self.add(piece)

    def add(self, piece: bytes) -> None:
        self.size, self._crc = self.size + len(piece), crc32(piece, self._crc)

    def __str__(self) -> str:
        return f"{self.size}-{self._crc:08x}"
