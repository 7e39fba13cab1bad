"""A backup's file: a line that names the format, a salt, and a compressed tar archive under a passphrase.

The key comes from Argon2id, and the cipher is C2SP's chunked encryption, which notices any change and a missing end.
"""

import io
import os
import re
import shutil
import tarfile
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from argon2.low_level import Type, hash_secret_raw
from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from isal import igzip

from towpath.errors import TowpathError

FORMAT = 1
_SALT_BYTES = 16
_COMMITMENT_BYTES = 56
"""The cipher's own header, which only the right key accepts."""
_CHUNK = 2**20
_gzip: Callable[[io.IOBase, str], IO[bytes]] = igzip.open


class Packer:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar

    def add(self, name: str, content: IO[bytes], size: int) -> None:
        member = tarfile.TarInfo(name)
        member.size, member.mode = size, 0o600
        self._tar.addfile(member, content)

    def add_bytes(self, name: str, content: bytes) -> None:
        self.add(name, io.BytesIO(content), len(content))

    def add_file(self, name: str, path: Path) -> None:
        with path.open("rb") as file:
            self.add(name, file, path.stat().st_size)


@contextmanager
def packing(file: IO[bytes], passphrase: str) -> Iterator[Packer]:
    line, salt = f"towpath-backup {FORMAT}\n".encode(), os.urandom(_SALT_BYTES)
    file.write(line + salt)
    cipher = Cobblestone256Encryptor(_key(passphrase, salt), line)
    with _gzip(_Encrypting(file, cipher), "wb") as packed, tarfile.open(fileobj=packed, mode="w|") as tar:
        yield Packer(tar)
    file.write(cipher.finalize())


def unpack(file: IO[bytes], passphrase: str, folder: Path) -> None:
    """Only once this has returned is what it has put in the folder known to be whole."""
    if not (header := re.fullmatch(rb"towpath-backup (\d{1,6})\n", line := file.readline(32))):
        raise TowpathError("This is not a backup of Towpath. `towpath backup FILE` makes one.")
    if int(header[1]) > FORMAT:
        raise TowpathError("This backup was made by a newer Towpath. Upgrade this one.")
    cipher = Cobblestone256Decryptor(_key(passphrase, file.read(_SALT_BYTES).ljust(_SALT_BYTES)), line)
    try:
        cipher.update(file.read(_COMMITMENT_BYTES))
    except InvalidTag:
        raise TowpathError("This is not the backup's passphrase, or the start of the file is damaged.") from None
    try:
        with _gzip(io.BufferedReader(_Decrypting(file, cipher)), "rb") as packed:
            with tarfile.open(fileobj=packed, mode="r|") as tar:
                for member in tar:
                    _extract(member.name, tar.extractfile(member) if member.isfile() else None, folder)
            packed.read()
    except InvalidTag:
        raise TowpathError("The backup is cut short or has been altered. Use another copy.") from None


def _extract(name: str, content: IO[bytes] | None, folder: Path) -> None:
    if content is None or {"", ".", ".."} & set(name.split("/")):
        raise TowpathError("The backup holds something that Towpath never puts in one.")
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        shutil.copyfileobj(content, file, _CHUNK)


def _key(passphrase: str, salt: bytes) -> bytes:
    secret = unicodedata.normalize("NFC", passphrase).encode(errors="surrogatepass")
    return hash_secret_raw(secret, salt, time_cost=3, memory_cost=65536, parallelism=4, hash_len=32, type=Type.ID)


class _Encrypting(io.RawIOBase):
    def __init__(self, file: IO[bytes], cipher: Cobblestone256Encryptor) -> None:
        self._file, self._cipher = file, cipher

    def write(self, data: Any) -> int:
        self._file.write(self._cipher.update(data))
        return len(data)


class _Decrypting(io.RawIOBase):
    def __init__(self, file: IO[bytes], cipher: Cobblestone256Decryptor) -> None:
        self._file, self._cipher, self._plain, self._has_ended = file, cipher, io.BytesIO(), False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._plain.readinto(buffer)) and not self._has_ended:
            self._has_ended = not (chunk := self._file.read(_CHUNK))
            self._plain = io.BytesIO(self._cipher.update(chunk) if chunk else self._cipher.finalize())
        return count
