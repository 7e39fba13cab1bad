"""The files of the node's key: `node.key` and, during a rotation, `node.key.next`.

The store is what says which of the two counts: the one that opens its secrets. So a rotation is one transaction, and
a kill at any point leaves a file that fits.
"""

import hmac
import os
from collections.abc import Callable
from pathlib import Path

from towpath.durable import naming_in, sync_folder, write_privately

KEY_BYTES = 32


class KeyFiles:
    def __init__(self, current: Path) -> None:
        self.current, self.next = current, current.with_name(f"{current.name}.next")

    def read(self) -> list[bytes]:
        with naming_in(self.current.parent):
            return [key for file in (self.current, self.next) if (key := _key_in(file))]

    def prepared(self) -> bytes | None:
        with naming_in(self.current.parent):
            return _key_in(self.next)

    def make_unless_there(self, file: Path) -> bytes | None:
        """None if what is there is no key."""
        with naming_in(file.parent):  # Another command may be first, and its key stands.
            if not file.exists():
                write_privately(file, os.urandom(KEY_BYTES))
            return _key_in(file)

    def promote_next_if(self, fits: Callable[[bytes], bool]) -> None:
        with naming_in(self.current.parent):
            if (key := _key_in(self.next)) and fits(key):
                self.next.replace(self.current)
                sync_folder(self.current.parent)


def fingerprint(key: bytes) -> str:
    return hmac.digest(key, b"fingerprint", "sha256").hex()[:16]


def proof_of(key: bytes) -> str:
    """Shows that a caller can read the key's file."""
    return hmac.digest(key, b"proof", "sha256").hex()


def _key_in(file: Path) -> bytes | None:
    return key if file.exists() and len(key := file.read_bytes()) == KEY_BYTES else None
