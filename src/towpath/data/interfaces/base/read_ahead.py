"""A download as a file, whose next block is fetched while the last one is parsed."""

import io
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, BinaryIO, cast

from towpath.data.formats.compression import CHUNK_BYTES

PIECE_BYTES = 1 << 20
"""A good size for the pieces of a download."""
_BLOCK_BYTES = CHUNK_BYTES * 2 // 3
"""With one more piece, a block still fits in what a format asks for at once."""


@contextmanager
def read_ahead(pieces: Generator[bytes]) -> Iterator[BinaryIO]:
    with closing(pieces), ThreadPoolExecutor(1) as thread, _Blocks(pieces, thread) as file:
        yield cast(BinaryIO, file)


class _Blocks(io.RawIOBase):
    """Blocks end with a line where they can, so that text reaches its parser with no further copy."""

    def __init__(self, pieces: Iterator[bytes], thread: ThreadPoolExecutor) -> None:
        self._pieces, self._thread, self._unfinished_line = pieces, thread, b""
        self._block, self._taken, self._position = b"", 0, 0
        self._next = thread.submit(self._gather)

    def _gather(self) -> bytes:
        parts, size, self._unfinished_line = [self._unfinished_line], len(self._unfinished_line), b""
        while not self.closed and (piece := next(self._pieces, None)) is not None:
            if (size := size + len(piece)) >= _BLOCK_BYTES:
                end = piece.rfind(b"\n") + 1 or len(piece)
                self._unfinished_line = piece[end:]
                return b"".join([*parts, memoryview(piece)[:end]])
            parts.append(piece)
        return b"".join(parts)

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def read(self, size: int = -1, /) -> bytes:
        if size < 0:
            return self.readall()
        if self._taken == len(self._block):
            self._block, self._taken = self._next.result(), 0
            self._next = self._thread.submit(self._gather)
        part = self._block[self._taken : self._taken + size]
        self._taken += len(part)
        self._position += len(part)
        return part

    def readinto(self, buffer: Any, /) -> int:
        part = self.read(len(buffer))
        buffer[: len(part)] = part
        return len(part)
