"""Restoring a backup into a clean home. All is unpacked and checked aside, and the store is filled last."""

import asyncio
import shutil
import tempfile
from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path
from typing import IO

from towpath.access.secrets import Secrets
from towpath.durable import write_privately
from towpath.errors import Conflict, TowpathError
from towpath.home import SERVER, Home
from towpath.node.backups import holds
from towpath.node.backups.archive import unpack
from towpath.node.backups.making import KEY, MANIFEST, SETTINGS, SPOOL, STORE, open_store
from towpath.node.backups.settling import settle
from towpath.node.doctor.folders import check_folders
from towpath.node.library import Library
from towpath.spool import Spool, SpoolPlace, open_spool
from towpath.store import Store, StoreError, keys
from towpath.store.copying import copy_store, require_empty
from towpath.store.opening import connect
from towpath.views.maintenance import BackupContents, Restored

STAGING, _PLACING = "restoring", "restore-begun"
"""The second names a store and a spool. While it exists, that spool's files and the key are a restore's own."""


def restore(file: IO[bytes], passphrase: str, home: Home, actor: str) -> Restored:
    spool = open_spool(SpoolPlace.from_environment(home.path), home.path / "local")
    staging = home.path / STAGING
    with ExitStack() as undo:
        if not home.path.exists():
            undo.callback(shutil.rmtree, home.path, ignore_errors=True)
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home.path / "locks").mkdir(mode=0o700, exist_ok=True)
        if not (lock := home.lock(SERVER)):
            undo.pop_all()
            raise Conflict(f"{home.path} is in use. Restore into a clean home: set TOWPATH_HOME to a new folder.")
        with lock, closing(spool):
            _require_clean(home, spool)
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir(mode=0o700)
            try:
                unpack(file, passphrase, staging)
                restored = asyncio.run(_prepare(staging, actor))
                _place(staging, home, spool)
            finally:
                shutil.rmtree(staging)
        undo.pop_all()
    return restored


def restore_key(file: IO[bytes], passphrase: str, home: Home) -> None:
    """For a store that has outlived its home. It goes on from where it is, so nothing is held back."""
    if (home.path / KEY).exists():
        raise Conflict(f"{home.path} has a key already. If it is the wrong one, move it away first.")
    if not (home.database_url or home.exists):
        raise Conflict("There is no store to go with the key. Set TOWPATH_DATABASE_URL, or leave out --key-only.")
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home.path, prefix=STAGING) as folder:
        unpack(file, passphrase, staging := Path(folder))
        asyncio.run(_require_fitting(staging / KEY, home))
        home.create()
        for name in (*_settings(staging, home), KEY):
            write_privately(home.path / name, (staging / name).read_bytes())


async def _require_fitting(key_file: Path, home: Home) -> None:
    with closing((store := Store(home.store)).database):
        if not keys.any_secret(store.database):
            raise Conflict("This store has sealed nothing, so it needs no key. If it is new, leave out --key-only.")
        try:
            Secrets(store, key_file).check_key()
        except StoreError:
            raise
        except TowpathError:
            raise Conflict("The backup's key is not this store's. Take one from after the last rotation.") from None


def _require_clean(home: Home, spool: Spool) -> None:
    _require_empty_store(home)
    if (note := home.path / _PLACING).exists() and note.read_bytes() == _destination(home, spool):
        _clear(home, spool)
    if (home.path / KEY).exists():
        raise Conflict(f"{home.path} has a key already. Restore into a clean home: set TOWPATH_HOME to a new folder.")
    if next(iter(spool.walk()), None):
        raise Conflict(f"The spool {spool.place.location} is not empty. Set TOWPATH_SPOOL to a place that is.")


def _destination(home: Home, spool: Spool) -> bytes:
    return sha256(ascii((home.database_url, spool.place.location, spool.place.endpoint)).encode()).digest()


def _require_empty_store(home: Home) -> None:
    if home.database_url or home.exists:
        with closing(connect(home.store)) as store:
            try:
                require_empty(store)
            except Conflict:
                variable = "TOWPATH_DATABASE_URL" if home.database_url else "TOWPATH_HOME"
                advice = f"Set {variable} to a new one. If the store is sound and only its key is lost, add --key-only."
                raise Conflict(f"The store {store.name} is not empty. {advice}") from None


async def _prepare(staging: Path, actor: str) -> Restored:
    contents = BackupContents.model_validate_json((staging / MANIFEST).read_bytes(), extra="ignore")
    try:
        store, secrets = open_store(staging / STORE, staging / KEY)
    except TowpathError as error:
        raise TowpathError(str(error).replace(str(staging / STORE), "in the backup")) from None
    with closing(store.database):
        secrets.check_key()
        ended = settle(store, contents.made_at)
        store.access.audit(actor, "restore", "node", f"the backup of {contents.made_at.isoformat(timespec='seconds')}")
        await store.durable()
        folders = check_folders(Library(store, ""))
        warning = folders.advice and f"{folders.finding} {folders.advice}"
        return Restored(backup=contents, ended_runs=ended, holds=holds.listed(store), warning=warning)


def _settings(staging: Path, home: Home) -> list[str]:
    settings = [name for name in SETTINGS if (staging / name).exists() and not (home.path / name).exists()]
    if (root := Home(staging).last_data_root()) and not root.is_dir() and "data-root" in settings:
        settings.remove("data-root")
    return settings


def _place(staging: Path, home: Home, spool: Spool) -> None:
    settings = _settings(staging, home)
    write_privately(home.path / _PLACING, _destination(home, spool))
    try:
        home.create()
        spool.check()
        for path in (path for path in (staging / SPOOL).rglob("*") if path.is_file()):
            with path.open("rb") as source, spool.create(path.relative_to(staging / SPOOL).as_posix()) as target:
                shutil.copyfileobj(source, target)
        for name in (KEY, *settings):
            write_privately(home.path / name, (staging / name).read_bytes())
        copy_store(staging / STORE, home.store)
    except BaseException:
        _require_empty_store(home)  # If the store has committed after all, it needs the rest.
        for name in settings:
            (home.path / name).unlink(missing_ok=True)
        _clear(home, spool)
        raise
    (home.path / _PLACING).unlink()


def _clear(home: Home, spool: Spool) -> None:
    spool.delete(*(key for key, _ in spool.walk()))
    for area in spool.names(""):
        spool.prune(area)
    (home.path / KEY).unlink(missing_ok=True)
    (home.path / _PLACING).unlink()
