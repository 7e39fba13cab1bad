"""Secrets: from the environment, or from the store, where they are sealed with the node's key."""

import hmac
import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.durable import sync_folder
from towpath.errors import TowpathError
from towpath.store import Store

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

PREFIX = "TOWPATH_SECRET_"
_NODE_KEY = "node."
"""No secret's name has a dot, so users cannot replace these."""


def variable(name: str) -> str:
    return PREFIX + re.sub(r"\W", "_", name).upper()


class Secrets:
    def __init__(self, store: Store, key_file: Path) -> None:
        self._store, self._key_file = store, key_file

    def get(self, name: str) -> str:
        if name.startswith(_NODE_KEY) or (value := os.environ.get(variable(name)) or self._stored(name)) is None:
            raise TowpathError(
                f"There is no secret '{name}'. Run `towpath secret set {name}`, or set {variable(name)}."
            )
        return value

    def set(self, name: str, value: str, author: str, *, replace: bool = True) -> None:
        nonce = os.urandom(12)
        sealed = nonce + self._cipher.encrypt(nonce, value.encode(), name.encode())
        self._store.access.set_secret(name, sealed, author, replace=replace)

    def stored_names(self) -> list[tuple[str, str, float]]:
        return [row for row in self._store.access.secrets() if not row[0].startswith(_NODE_KEY)]

    def node_key(self, name: str) -> str:
        """A random key that is made on first use and kept."""
        while (key := self._stored(_NODE_KEY + name)) is None:
            self.set(_NODE_KEY + name, os.urandom(32).hex(), "towpath", replace=False)
        return key

    def digest(self, values: list[str]) -> str:
        """Tells whether secrets have changed, and nothing else to whoever lacks the node's key."""
        return hmac.digest(hmac.digest(self._key, b"digest", "sha256"), ascii(values).encode(), "sha256").hex()[:16]

    def check_key(self) -> None:
        for name, _, _ in self._store.access.secrets()[:1]:
            self._stored(name)

    def _stored(self, name: str) -> str | None:
        if (sealed := self._store.access.sealed_secret(name)) is None:
            return None
        from cryptography.exceptions import InvalidTag

        try:
            return self._cipher.decrypt(sealed[:12], sealed[12:], name.encode()).decode()
        except InvalidTag:
            raise self._wrong_key() from None

    def _wrong_key(self) -> TowpathError:
        return TowpathError(f"The stored secrets were not sealed with {self._key_file}. Put the original file back.")

    @cached_property
    def _cipher(self) -> "AESGCM":
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM

        return AESGCM(self._key)

    @cached_property
    def _key(self) -> bytes:
        if not self._key_file.exists():
            if self._store.access.secrets():
                raise self._wrong_key()
            self._create_key()
        if len(key := self._key_file.read_bytes()) != 32:
            raise self._wrong_key()
        return key

    def _create_key(self) -> None:
        draft = self._key_file.with_suffix(f".{os.getpid()}")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", buffering=0) as file:
            file.write(os.urandom(32))
            os.fsync(file.fileno())
        with suppress(FileExistsError):  # Another command was first, and its key stands.
            self._key_file.hardlink_to(draft)
        draft.unlink()
        sync_folder(self._key_file.parent)
