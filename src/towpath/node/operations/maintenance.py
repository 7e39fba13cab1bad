"""Backups, what a restore holds back, the node's key, and the doctor."""

import asyncio
import hmac
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import Field

from towpath.access.key_files import fingerprint, proof_of
from towpath.errors import Conflict, Invalid, NotFound, suggest
from towpath.node import upkeep
from towpath.node.charts import preserve_dashboard
from towpath.node.operation import Call, Download, operation
from towpath.node.operations.workers import list_workers
from towpath.store import restoring
from towpath.views.access import Role
from towpath.views.maintenance import Backup, BackupRequest, Check, HeldBack, HoldKind, HoldRelease, KeyState

BackupId = Annotated[str, Field(pattern=r"^[0-9]{8}-[0-9]{6}-[0-9a-f]{8}$")]
_KEPT_SECONDS = 3600
_INSTEAD_OF_DROPPING = {
    "offering": "Change or delete the offering first, if it no longer stands.",
    "rejects": "First discard those that were replayed.",
    "workflow": "Pause or delete the workflow if it is not to collect.",
}


@asynccontextmanager
async def _alone(call: Call) -> AsyncIterator[None]:
    if not (lock := call.node.home.lock("maintenance")):
        raise Conflict("A backup or a rotation of the key is under way. Try again when it has ended.")
    with lock:
        yield


def _file(call: Call, backup: str) -> Path:
    return call.node.home.path / "backups" / f"towpath-{backup}.backup"


def _require_passwords(call: Call, key_proof: str | None) -> None:
    """A backup has the node's key, which opens every encrypted definition."""
    locks = call.node.store.locks
    if not (key_proof and hmac.compare_digest(key_proof.encode(), proof_of(call.node.secrets.key()).encode())):
        locks.require(locks.guards(*locks.guarded()))


@operation("POST /backups", Role.ADMIN, status=201)
async def create_backup(call: Call, body: BackupRequest) -> Backup:
    """Make a backup under a passphrase, while the node goes on working. Download it, and then delete it."""
    from towpath.node.backups.making import make_backup

    node, backup_id = call.node, f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(4).hex()}"
    _require_passwords(call, body.key_proof)
    async with _alone(call):
        (file := _file(call, backup_id)).parent.mkdir(mode=0o700, exist_ok=True)
        for old in file.parent.glob("*.backup"):
            if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                old.unlink()
        with node.store.locks.as_node():
            await preserve_dashboard(node)
        node.spool.is_being_copied = True
        try:
            call.audit("backup", "node")
            await node.store.durable()
            contents = await asyncio.to_thread(make_backup, node.home, node.spool, body.passphrase, file)
        except OSError as error:
            raise Conflict(f"The backup cannot be made in {file.parent}: {error.strerror or error}.") from None
        finally:
            node.spool.is_being_copied = False
            with node.store.locks.as_node():
                upkeep.remove_finished_work(node)
    return Backup(id=backup_id, name=file.name, size=file.stat().st_size, contents=contents)


def _existing(call: Call, backup: str) -> Path:
    if not (file := _file(call, backup)).exists():
        raise NotFound("There is no such backup on the server any more. Make another.")
    return file


@operation("GET /backups/{id}", Role.ADMIN)
async def download_backup(call: Call, id: BackupId) -> Download:
    """The encrypted file."""
    return Download([file := _existing(call, id)], file.name)


@operation("DELETE /backups/{id}", Role.ADMIN, status=204)
async def delete_backup(call: Call, id: BackupId) -> None:
    """Remove the server's copy. A new backup removes those that are more than an hour old."""
    _existing(call, id).unlink()


@operation("GET /holds", Role.ADMIN)
async def list_holds(call: Call) -> list[HeldBack]:
    """What a restore has held back, since it may have changed after the backup."""
    from towpath.node.backups import holds

    return holds.listed(call.node.store)


def _held(call: Call, kind: HoldKind, name: str) -> restoring.Hold:
    found = {each.name: each for each in restoring.holds(call.node.store.database) if each.kind == kind}
    if name not in found:
        raise NotFound(f"No {kind} '{name}' is held back.{suggest(name, found, noun=f'held {kind}s')}")
    return found[name]


@operation("POST /holds/{kind}/{name}/release", Role.ADMIN, status=204)
async def release_hold(call: Call, kind: HoldKind, name: str, body: HoldRelease | None = None) -> None:
    """It still stands as the backup has it, so let it work again."""
    from towpath.node.backups import holds

    if (last := body.last_sequence if body else None) is not None and kind != "workflow":
        raise Invalid("Only a workflow has sequence numbers.")
    with call.node.store.atomic():
        holds.release(call.node.store, _held(call, kind, name), last)
        call.audit("release", f"{kind}/{name}", "" if last is None else f"after sequence number {last}")
    call.node.definitions_changed()


@operation("DELETE /holds/{kind}/{name}", Role.ADMIN, status=204)
async def drop_hold(call: Call, kind: HoldKind, name: str) -> None:
    """The password, token or signature no longer stands, so forget it for good."""
    held = _held(call, kind, name)
    if instead := _INSTEAD_OF_DROPPING.get(kind):
        raise Conflict(f"This hold can only be released. {instead}")
    restoring.forget(call.node.store.database, held)
    call.audit("drop", f"{kind}/{name}")


@operation("GET /key", Role.ADMIN)
async def key_state(call: Call) -> KeyState:
    """The fingerprints of the node's key, and of the next one if that is prepared."""
    secrets = call.node.secrets
    secrets.check_key()
    key = secrets.key()
    return KeyState(
        fingerprint=fingerprint(key),
        next_fingerprint=fingerprint(prepared) if (prepared := secrets.files.prepared()) else None,
        next_file=str(secrets.files.next),
        needs_preparing=bool(call.node.home.database_url) and not prepared,
    )


@operation("POST /key/next", Role.ADMIN)
async def prepare_key(call: Call) -> KeyState:
    """Make the next key's file, to be copied to standby servers before the rotation."""
    async with _alone(call):
        call.node.secrets.prepare_key()
    call.audit("prepare", "key")
    return await key_state(call)


@operation("POST /key/rotation", Role.ADMIN)
async def rotate_key(call: Call) -> KeyState:
    """Seal everything with a new key. Pseudonyms and the node's identity stay the same."""
    async with _alone(call):
        if (state := await key_state(call)).needs_preparing:
            raise Conflict(
                "A standby server could not take over without the new key. First run `towpath key prepare`,"
                " and copy the file that it names to each standby."
            )
        await call.node.secrets.rotate_key()
    call.audit("rotate", "key", f"from {state.fingerprint}")
    return await key_state(call)


@operation("GET /doctor", Role.ADMIN)
async def doctor(call: Call) -> list[Check]:
    """Check the home, store, key, spool, workers and definitions, and say what to do about each fault."""
    from towpath.node.doctor.examination import check_cluster, examine

    return [*await examine(call.node), *check_cluster(await list_workers(call))]
