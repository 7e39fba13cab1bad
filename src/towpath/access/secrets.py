"""Secrets: from the environment, or from the store, where they are sealed with the node's key."""

import hmac
import os
import re
from base64 import b64decode, b64encode
from pathlib import Path

from towpath.access.key_files import KeyFiles
from towpath.errors import TowpathError
from towpath.store import Store, ciphers, keys

PREFIX = "TOWPATH_SECRET_"
_NODE_KEY = "node."
"""No secret's name has a dot, so users cannot replace these."""
_DEFINITIONS = _NODE_KEY + "definitions"
"""It wraps the keys of encrypted definitions."""


def variable(name: str) -> str:
    return PREFIX + re.sub(r"\W", "_", name).upper()


class Secrets:
    def __init__(self, store: Store, key_file: Path) -> None:
        self._store, self.files = store, KeyFiles(key_file)
        self._last_fitting: bytes | None = None
        self._is_rotating = False

    def get(self, name: str) -> str:
        if name.startswith(_NODE_KEY) or (value := os.environ.get(variable(name)) or self._stored(name)) is None:
            raise TowpathError(
                f"There is no secret '{name}'. Run `towpath secret set {name}`, or set {variable(name)}."
            )
        return value

    def exists(self, name: str) -> bool:
        return bool(os.environ.get(variable(name)) or self._store.access.sealed_secret(name))

    def set(self, name: str, value: str, author: str, *, replace: bool = True) -> None:
        with self._store.atomic():  # Another process may be rotating the key.
            self._store.access.set_secret(name, _seal(self.key(), name, value), author, replace=replace)

    def stored_names(self) -> list[tuple[str, str, float]]:
        return [row for row in self._store.access.secrets() if not row[0].startswith(_NODE_KEY)]

    def node_key(self, name: str) -> str:
        """A random key that is made on first use and kept."""
        while (key := self._stored(_NODE_KEY + name)) is None:
            self.set(_NODE_KEY + name, os.urandom(32).hex(), "towpath", replace=False)
        return key

    def digest(self, values: list[str]) -> str:
        """Tells whether secrets have changed, and nothing else to whoever lacks the node's key."""
        return hmac.digest(self.node_key("digests").encode(), ascii(values).encode(), "sha256").hex()[:16]

    def key(self) -> bytes:
        """The node's, as the files have it now."""
        if sample := keys.any_secret(self._store.database):
            return self._fitting(*sample)
        if not (key := self.files.make_unless_there(self.files.current)):
            raise self._no_key(self.files.current)
        return key

    def check_key(self) -> None:
        """This also finishes a rotation that was cut short, or that another server has made."""
        if sample := keys.any_secret(self._store.database):
            self._fitting(*sample)
            if not self._is_rotating:
                self.files.promote_next_if(lambda key: _open(key, *sample) is not None)

    def unreadable(self) -> list[str]:
        """The names of what the key does not open."""
        sealed = keys.all_secrets(self._store.database)
        return [name for name, value in sealed if _open(self.key(), name, value) is None]

    def prepare_key(self) -> bytes:
        """Make the key that the next rotation takes, unless it is there."""
        self.check_key()
        if not (key := self.files.make_unless_there(self.files.next)):
            raise self._no_key(self.files.next)
        return key

    async def rotate_key(self) -> None:
        """Pseudonyms and signatures stay the same: their keys are sealed anew, not replaced. One caller at a time."""
        self.node_key("digests")  # With nothing sealed, the store could not say which key counts.
        new, database = self.prepare_key(), self._store.database
        self._is_rotating = True
        try:
            with self._store.atomic():
                if self._stored(_DEFINITIONS):
                    old_wrapping, wrapping = self.node_key("definitions"), os.urandom(32).hex()
                    keys.rewrap_locks(database, bytes.fromhex(old_wrapping), bytes.fromhex(wrapping))
                    keys.reseal_secret(database, _DEFINITIONS, _seal(self.key(), _DEFINITIONS, wrapping))
                for name, sealed in keys.all_secrets(database):
                    keys.reseal_secret(database, name, _seal(new, name, self._opened(name, sealed)))
            await self._store.durable()
        finally:
            self._is_rotating = False
        self.check_key()

    def _stored(self, name: str) -> str | None:
        return None if (sealed := self._store.access.sealed_secret(name)) is None else self._opened(name, sealed)

    def _opened(self, name: str, sealed: bytes) -> str:
        if not self._last_fitting or (value := _open(self._last_fitting, name, sealed)) is None:
            self._last_fitting = self._fitting(name, sealed)
            return self._opened(name, sealed)
        return value

    def _fitting(self, name: str, sealed: bytes) -> bytes:
        for key in self.files.read():
            if _open(key, name, sealed) is not None:
                return key
        raise TowpathError(
            f"The stored secrets were not sealed with {self.files.current}. Put the original file back,"
            " or after a rotation copy it from the server that rotated it."
        )

    def _no_key(self, file: Path) -> TowpathError:
        return TowpathError(f"{file} is not a key. Nothing is sealed with it, so remove it.")


def _seal(key: bytes, name: str, value: str) -> bytes:
    return b64decode(ciphers.encrypt(key, value.encode(), name))


def _open(key: bytes, name: str, sealed: bytes) -> str | None:
    return None if (value := ciphers.decrypt(key, b64encode(sealed).decode(), name)) is None else value.decode()
