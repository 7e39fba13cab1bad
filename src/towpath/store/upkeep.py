"""Removing old records, and looking after the database file."""

import sqlite3
from contextlib import closing
from pathlib import Path

from towpath.errors import StepError
from towpath.store.database import Database

_MOST_BYTES_TO_COMPACT = 256 << 20
"""Rewriting the file holds up every other write."""


class Upkeep:
    def __init__(self, database: Database) -> None:
        self._db = database

    def ended_runs(self, after: str, before: str, ended_before: float, limit: int) -> list[tuple[str, str]]:
        """The id and lineage of runs that no other has called, but for those of transfers."""
        return self._db.rows(
            "SELECT id, json_extract(request, '$.lineage') FROM runs WHERE id > ? AND id < ? AND +parent IS NULL"
            " AND finished_at < ? AND json_extract(request, '$.audience') IS NULL ORDER BY id LIMIT ?",
            (after, before, ended_before, limit),
        )

    def runs_in_demand(self) -> set[str]:
        """Those that an active run retries or releases, and each workflow's latest success."""
        rows = self._db.rows(
            "SELECT json_extract(request, '$.' || field) FROM runs, (SELECT 'retry_of' AS field UNION"
            " SELECT 'source_run') WHERE status IN ('queued', 'running', 'waiting')"
            " UNION SELECT (SELECT max(id) FROM runs WHERE workflow = name AND status = 'completed' AND +parent IS NULL)"
            " FROM definitions WHERE kind = 'workflow'"
        )
        return {row[0] for row in rows if row[0]}

    def with_callers(self, run_ids: set[str]) -> set[str]:
        found = set(run_ids)
        for run_id in run_ids:
            while (row := self._db.row("SELECT parent FROM runs WHERE id = ?", (run_id,))) and row[0]:
                found.add(run_id := row[0])
        return found

    def delete_audit_before(self, moment: float) -> int:
        return self._db.write("DELETE FROM audit WHERE at < ?", (moment,))


def size_of(file: Path) -> int:
    return sum(each.stat().st_size for each in (file, Path(f"{file}-wal")) if each.exists())


def maintain(file: Path, *, check: bool, compact: bool) -> None:
    """It has a connection of its own, so that it can run in a thread."""
    try:
        with closing(sqlite3.connect(file, isolation_level=None, timeout=5)) as connection:

            def pragma(name: str) -> int | str:
                return connection.execute(f"PRAGMA {name}").fetchone()[0]  # type: ignore[no-any-return]

            if check and pragma("quick_check(1)") != "ok":
                raise StepError(f"{file} is damaged. Stop the node, and restore the home from a backup.")
            size, pages, unused = (int(pragma(name)) for name in ("page_size", "page_count", "freelist_count"))
            if compact and unused > pages / 4 and (pages - unused) * size < _MOST_BYTES_TO_COMPACT:
                connection.execute("VACUUM")
            pragma("wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        raise StepError(f"{file} could not be maintained: {error}.", retryable=True) from None
