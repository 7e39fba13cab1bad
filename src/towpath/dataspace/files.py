"""A transfer's file, as opaque bytes: hashing it, sending it from any offset, and taking it in."""

import asyncio
import hashlib
import os
from pathlib import Path

from towpath.dataspace.statements import Receipt
from towpath.dataspace.wire import Chunks
from towpath.durable import make_folder_unsynced, sync_folder
from towpath.errors import Forbidden, TooLarge, Unavailable

_CHUNK = 2**20


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


async def sha256_of(path: Path) -> "hashlib._Hash":
    def digest() -> "hashlib._Hash":
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256")

    return hashlib.sha256(path.read_bytes()) if size_of(path) <= _CHUNK else await asyncio.to_thread(digest)


def content_from(path: Path, offset: int) -> bytes | Chunks:
    async def chunks() -> Chunks:
        with path.open("rb", buffering=0) as file:
            file.seek(offset)
            while chunk := await asyncio.to_thread(file.read, _CHUNK):
                yield chunk

    return path.read_bytes()[offset:] if path.stat().st_size <= _CHUNK else chunks()


async def take_in(path: Path, offset: int, body: Chunks, receipt: Receipt) -> None:
    """Return once the whole file is on disk. What has come before a cut stays, for the sender to go on from."""
    if receipt.bytes > (limit := float(os.environ.get("TOWPATH_MAX_UPLOAD_GB", 50))) * 2**30:
        raise TooLarge(f"This node takes files of up to {limit:g} GB.")
    if offset not in (0, size_of(path)):
        raise Unavailable("The hand-over has to go on from another byte.")
    try:
        make_folder_unsynced(path.parent)
        digest, size = await sha256_of(path) if offset else hashlib.sha256(), offset
        with path.open("ab" if offset else "wb") as file:
            async for chunk in body:
                if (size := size + len(chunk)) > receipt.bytes:
                    path.unlink()
                    raise TooLarge("The file is larger than its receipt says.")
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != receipt.sent:
                path.unlink()
                # What was there from before a crash may never have reached the disk.
                raise (Unavailable if offset else Forbidden)("The file is not the one that its receipt names.")
            file.flush()
            if size > _CHUNK:
                await asyncio.to_thread(os.fsync, file.fileno())
            os.fsync(file.fileno())
        # Its folders may have been made by an attempt that was cut.
        for folder in path.parents[:4]:
            sync_folder(folder)
    except OSError as error:
        raise Unavailable(f"It cannot keep the file: {error.strerror}.") from None
