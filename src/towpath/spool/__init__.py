"""Opaque bytes by key, in a place that both wings can reach: a folder, or a bucket."""

from pathlib import Path

from towpath.spool.folder import Spool
from towpath.spool.keys import (
    live_reject_key,
    live_rejects,
    outbox_key,
    result_key,
    staged_key,
    state_key,
    stop_key,
    successor_key,
    typed_key,
    work_key,
)
from towpath.spool.place import SpoolPlace

__all__ = [
    "Spool",
    "SpoolPlace",
    "live_reject_key",
    "live_rejects",
    "open_spool",
    "outbox_key",
    "result_key",
    "staged_key",
    "state_key",
    "stop_key",
    "successor_key",
    "typed_key",
    "work_key",
]


def open_spool(place: SpoolPlace, local_folder: Path) -> Spool:
    """It makes no request. `local_folder` is for this machine's copies of what is in a bucket."""
    return Spool(Path(place.location))
