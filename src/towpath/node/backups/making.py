"""A backup of a node that goes on working: one snapshot of the store, and what that snapshot needs of the spool."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path

from towpath.access.secrets import Secrets
from towpath.durable import replacing
from towpath.errors import Unavailable
from towpath.home import Home
from towpath.node.backups.archive import packing
from towpath.node.own_spool import ID_KEY
from towpath.spool import Spool, state_key, typed_key
from towpath.store import Store, restoring
from towpath.store.copying import copy_store
from towpath.views.maintenance import BackupContents

MANIFEST, STORE, KEY, SPOOL = "manifest.json", "store.db", "keys/node.key", "spool"
SETTINGS = ("refs.properties", "data-root")
"""Files of the home."""
_TRIES = 4


def open_store(file: Path, key_file: Path) -> tuple[Store, Secrets]:
    """Of a backup."""
    secrets = Secrets(store := Store(file), key_file)
    store.locks.node_key = partial(secrets.node_key, "definitions")
    return store, secrets


def make_backup(home: Home, spool: Spool, passphrase: str, target: Path) -> BackupContents:
    """It blocks. Files that a second snapshot misses as well are lost already, and must not prevent a backup."""
    for stale in target.parent.glob(".*"):  # Of a backup that was killed.
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
    missed: list[str] = []
    for _ in range(_TRIES):
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
            contents = _attempt(home, spool, passphrase, Path(folder))
            if set(contents.missing) <= set(missed):
                Path(folder, "backup").replace(target)
                return contents
        missed = contents.missing
    raise Unavailable("Another process keeps replacing files of the spool. Make the backup through the active server.")


def _attempt(home: Home, spool: Spool, passphrase: str, folder: Path) -> BackupContents:
    contents = BackupContents(made_at=datetime.now(UTC), version=version("towpath"))
    counts = copy_store(home.store, folder / STORE)
    contents.definitions, contents.runs = counts["definitions"], counts["runs"]
    store, secrets = open_store(folder / STORE, home.path / KEY)
    with closing(store.database):
        key, needed, contents.secrets = secrets.key(), _needed(store), len(secrets.stored_names())
        files = dict(_wanted(store, spool, needed))
    with replacing(folder / "backup", "backup", private=True) as file, packing(file, passphrase) as archive:
        archive.add_file(STORE, folder / STORE)
        archive.add_bytes(KEY, key)
        for name in (name for name in SETTINGS if (home.path / name).exists()):
            archive.add_file(name, home.path / name)
        for name, size in files.items():
            try:
                content = spool.open(name)
            except FileNotFoundError:
                continue
            with content:
                archive.add(f"{SPOOL}/{name}", content, size)
            needed.discard(name)
            contents.files += 1
        contents.missing = sorted(needed)
        archive.add_bytes(MANIFEST, contents.model_dump_json().encode())
    return contents


def _needed(store: Store) -> set[str]:
    return set(restoring.open_reject_keys(store.database)) | {
        state_key(workflow, step, name)
        for workflow in restoring.queue_names(store.database)
        for step, state in store.batches.queue(workflow).states.items()
        for name in state.files
    }


def _wanted(store: Store, spool: Spool, needed: set[str]) -> Iterator[tuple[str, int]]:
    """Nothing that would expire anyway, and no rows of a transfer."""
    listed = needed | {each for key in store.rejects.keys() for each in (key, typed_key(key))}  # noqa: SIM118
    yield from ((key, size) for area in ("state", "rejects") for key, size in spool.walk(area) if key in listed)
    yield from [(ID_KEY, len(spool.get(ID_KEY)))] if spool.exists(ID_KEY) else []
    active = [run for run in store.runs.active() if not run.request.audience]
    lineages = {run.request.lineage for run in active} | store.batches.unfinished_lineages()
    lineages |= {store.runs.get(run).request.lineage for run in store.sharing.latest_runs().values()}
    lineages |= {
        part.key.split("/")[1] for run in active for place in run.request.inputs.values() for part in place.table or ()
    }
    for folder in ("dashboard", *(f"runs/{each}" for each in lineages), *(f"rejects/{run.id}" for run in active)):
        yield from spool.walk(folder)
