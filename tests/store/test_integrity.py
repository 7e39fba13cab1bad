"""SQLite's own check must find a sound store sound."""

import sqlite3
from contextlib import closing


async def test_keys_come_first_in_tables_without_rowid(tmp_path, open_store):
    """Otherwise SQLite 3.40 reports NULLs that are not there, and the doctor calls the store damaged."""
    open_store(tmp_path / "store.db")
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%WITHOUT ROWID'")]
        places_in_key = {name: [row[5] for row in db.execute(f"PRAGMA table_info({name})")] for name in tables}
    assert "collected" in tables
    assert [name for name, key in places_in_key.items() if key[: max(key)] != [*range(1, max(key) + 1)]] == []
