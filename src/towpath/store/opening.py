"""From a store's address to a connection."""

from pathlib import Path

from towpath.errors import TowpathError
from towpath.store.connection import Address, Connection
from towpath.store.sqlite import SqliteConnection


def connect(address: Address, *, name: str = "towpath", patience: float | None = None) -> Connection:
    """The store is made or migrated as needed. PostgreSQL lists the session under `name`.

    `patience` is how many seconds a statement may wait. Without it, one waits while the database is working on it.
    """
    if isinstance(address, Path):
        return SqliteConnection(address, patience)
    try:
        from towpath.store.postgres import PostgresConnection
    except ImportError:
        raise TowpathError("A store in PostgreSQL needs its driver: pip install 'towpath[postgres]'.") from None
    return PostgresConnection(address, name, patience)
