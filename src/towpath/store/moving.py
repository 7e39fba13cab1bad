"""Moving a home's store from SQLite to PostgreSQL."""

from contextlib import closing
from pathlib import Path

from towpath.durable import replacing
from towpath.errors import Conflict, Invalid, NotFound
from towpath.home import SERVER, Home
from towpath.store.copying import fill
from towpath.store.opening import connect


def move_store(home: Home) -> tuple[dict[str, int], Path]:
    """Return each table's number of rows, and what the SQLite file is called now."""
    if not home.database_url:
        raise Invalid("Set TOWPATH_DATABASE_URL to the database, as in postgresql://USER:PASSWORD@HOST/DATABASE.")
    if home.database_note.exists():
        raise Conflict(f"The store of {home.path} is in PostgreSQL already.")
    if not home.store_file.exists():
        raise NotFound(f"{home.path} has no store to move. Set TOWPATH_HOME.")
    if not (lock := home.lock(SERVER)):  # Commands that start from here on wait for it.
        raise Conflict(f"A server is serving {home.path}. Stop it first.")
    with lock:
        _require_no_commands(home)
        with closing(connect(home.database_url)) as target, closing(connect(home.store_file)) as source:
            source.begin()
            counts = fill(target, source)
            _require_no_commands(home)
            target.commit()
            with replacing(home.database_note, "move"):
                pass
        return counts, home.store_file.rename(home.path / "store.db.before-the-move")


def _require_no_commands(home: Home) -> None:
    if any(home.is_locked(lock.name) for lock in (home.path / "locks").glob("command-*")):
        raise Conflict(f"A command is using {home.path}. Nothing was moved; try again when it has ended.")
