"""Opaque bytes by key, in a place that both wings can reach: a folder, or a bucket."""

from pathlib import Path

from towpath.spool.base import OUTAGE, TROUBLE, Spool, SpooledFile, SpoolError
from towpath.spool.folder import FolderSpool
from towpath.spool.keys import (
    live_reject_key,
    live_rejects,
    outbox_key,
    result_key,
    staged_key,
    state_key,
    successor_key,
    typed_key,
    work_key,
)
from towpath.spool.place import SpoolPlace

__all__ = [
    "OUTAGE",
    "TROUBLE",
    "FolderSpool",
    "Spool",
    "SpoolError",
    "SpoolPlace",
    "SpooledFile",
    "live_reject_key",
    "live_rejects",
    "open_spool",
    "outbox_key",
    "result_key",
    "staged_key",
    "state_key",
    "successor_key",
    "typed_key",
    "work_key",
]


def open_spool(place: SpoolPlace, local_folder: Path) -> Spool:
    """It makes no request. `local_folder` is for this machine's copies of what is in a bucket."""
    if not place.is_s3:
        return FolderSpool(Path(place.location))
    from towpath.spool.bucket import BucketSpool

    return BucketSpool(place, local_folder)
