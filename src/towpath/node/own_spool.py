"""A store and its spool belong together. With another, state and rejects would seem lost, or be cleaned away."""

import asyncio
import os
import shutil
from contextlib import suppress
from hashlib import sha256

from towpath.errors import Conflict
from towpath.spool import OUTAGE, Spool, SpoolError
from towpath.store import Store, spool_identity

ID_KEY = "spool-id"
_PATIENCE_SECONDS = 3
"""A silent bucket must not hold up a take-over."""
_OWN_NAMES = {ID_KEY, "appends", "cluster", "dashboard", "rejects", "runs", "state", "uploads", "lost+found"}


async def require_own_spool(store: Store, spool: Spool) -> None:
    known, here = spool_identity.read(store.database), spool.place.location
    is_usual = bool(known and known.location == here)
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS if is_usual else None):
            found = await spool.ask(_id_of, spool)
    except (SpoolError, TimeoutError) as error:
        if is_usual and (isinstance(error, TimeoutError) or OUTAGE in str(error)):
            return  # What needs no rows goes on, and the rest waits.
        raise
    if known and known.id == found:
        if known.location != here:  # It was copied, or restored.
            await spool.ask(spool.check)
            await _remember(store, spool, known.id)
    elif known and known.location:
        raise Conflict(_refusal(known.location, here, found))
    elif found and found != getattr(spool_identity.read(store.database), "id", None):
        raise Conflict(
            f"The spool {here} belongs to another store. Check TOWPATH_DATABASE_URL, or give this store an empty"
            " spool in TOWPATH_SPOOL."
        )
    else:
        await spool.ask(_make_ready, spool)
        spool_identity.propose(store.database, os.urandom(16).hex())
        await store.durable()
        known = spool_identity.read(store.database)
        assert known
        await spool.ask(_mark, spool, known.id)
        await _remember(store, spool, known.id)


def _refusal(known: str, here: str, found: str | None) -> str:
    if known == here:
        return (
            f"The spool {here} {'belongs to another store' if found else 'is empty or gone'}, so this store's state"
            " and rejects are not there. Bring the spool back, and on a second server give TOWPATH_SPOOL the one that"
            " all share. If it is lost for good, run `towpath spool adopt`."
        )
    return (
        f"This store's spool is {known}, and {here} is another. Set TOWPATH_SPOOL to that one."
        f" To move it, run `towpath spool move {here}` with TOWPATH_SPOOL={known}."
    )


def _id_of(spool: Spool) -> str | None:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return spool.get(ID_KEY).decode(errors="replace").strip() or None
    return None


def _make_ready(spool: Spool) -> None:
    with suppress(PermissionError):  # The check says what to do.
        if others := [name for name in spool.names("") if name not in _OWN_NAMES and not name.startswith(".")]:
            where = spool.place.location
            raise Conflict(f"{where} holds other things, such as {others[0]}. A spool needs a place of its own.")
    spool.check()


def _mark(spool: Spool, spool_id: str) -> None:
    spool.put(ID_KEY, spool_id.encode())


async def _remember(store: Store, spool: Spool, spool_id: str) -> None:
    spool_identity.save(store.database, spool_id, spool.place.location)
    await store.durable()


async def adopt_spool(store: Store, spool: Spool) -> None:
    """Go on with this one, whatever the store's own has held."""
    known = spool_identity.read(store.database)
    if (found := _id_of(spool)) and not (known and known.id == found):
        raise Conflict(
            f"The spool {spool.place.location} belongs to another store. Name an empty one in TOWPATH_SPOOL."
        )
    _make_ready(spool)
    _mark(spool, spool_id := found or os.urandom(16).hex())
    await _remember(store, spool, spool_id)


async def move_spool(store: Store, source: Spool, target: Spool) -> tuple[int, int]:
    """Return how many keys and bytes. The source counts until all is copied and compared, so it can be repeated."""
    await require_own_spool(store, source)
    here, there = source.place.location, target.place.location
    if f"{here}/".startswith(f"{there}/") or f"{there}/".startswith(f"{here}/"):
        raise Conflict(f"The spool is in {here}. Name a place that neither holds that nor is inside it.")
    if not (old_id := _id_of(source)):
        raise Conflict(f"The spool {here} is gone.")
    new_id = sha256(f"{old_id} {there}".encode()).hexdigest()[:32]
    if _id_of(target) != new_id and any(target.walk()):
        raise Conflict(f"{there} is not empty. A spool needs a place of its own.")
    _make_ready(target)
    _mark(target, new_id)
    target.delete(*(key for key, _ in target.walk() if key != ID_KEY))
    sizes = {key: size for key, size in source.walk() if key != ID_KEY}
    for key in sizes:
        with source.open(key) as original, target.create(key) as copy:
            shutil.copyfileobj(original, copy, 1 << 20)
        if source.digest(key) != target.digest(key):
            raise Conflict(f"The copy of {key} differs, so the spool stays in {here}.")
    if sizes != {key: size for key, size in source.walk() if key != ID_KEY}:
        raise Conflict(f"The spool has changed meanwhile, so it stays in {here}. Stop what uses it, and try again.")
    await _remember(store, target, new_id)
    source.delete(ID_KEY, *sizes)
    for name in source.names(""):
        source.prune(name)
    return len(sizes), sum(sizes.values())
