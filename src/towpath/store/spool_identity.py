"""Which spool belongs to this store."""

from typing import NamedTuple

from towpath.store.database import Database


class SpoolIdentity(NamedTuple):
    id: str
    location: str | None
    """Where it was last seen. None until the spool has been given its id."""


def read(database: Database) -> SpoolIdentity | None:
    row = database.row("SELECT id, location FROM spool_identity")
    return SpoolIdentity(*row) if row else None


def propose(database: Database, spool_id: str) -> None:
    """Of two processes that start on a new store, the first decides."""
    database.write("INSERT INTO spool_identity VALUES (1, ?, NULL) ON CONFLICT DO NOTHING", (spool_id,))


def save(database: Database, spool_id: str, location: str) -> None:
    propose(database, spool_id)
    database.write("UPDATE spool_identity SET id = ?, location = ?", (spool_id, location))
