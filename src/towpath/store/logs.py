"""The log lines of runs."""

from itertools import islice
from typing import NamedTuple

from towpath.store.database import Database


class LogRecord(NamedTuple):
    line: int
    at: float
    step: str | None
    level: str
    text: str
    printed: bool


class Logs:
    def __init__(self, database: Database) -> None:
        self._db = database

    def add(self, run_id: str, record: LogRecord) -> None:
        record = record._replace(text=self._db.run_locks.seal(record.text, run_id) or "")
        sql = "INSERT INTO logs SELECT id, ?, ?, ?, ?, ?, ? FROM runs WHERE id = ? ON CONFLICT DO NOTHING"
        self._db.send(sql, (*record, run_id))

    def last_line(self, run_id: str) -> int:
        return int(self._db.row("SELECT coalesce(max(line), 0) FROM logs WHERE run_id = ?", (run_id,))[0])

    def read(
        self, run_id: str, *, after: int, limit: int, printed: bool, step: str | None = None, search: str | None = None
    ) -> list[LogRecord]:
        self._db.locks.require(guards := self._db.run_locks.of_run(run_id))
        sealed_search = search.lower() if guards and search else ""
        ascii_lowered = (search or "").encode().lower().decode()  # As `lower` does it in both databases.
        rows = self._db.rows(
            "SELECT line, at, step, level, text, printed FROM logs WHERE run_id = ?1 AND line > ?2 AND printed <= ?3"
            " AND (step = ?4 OR ?4 IS NULL) AND (?5 = '' OR instr(lower(text), ?5) > 0) ORDER BY line LIMIT ?6",
            (run_id, after, printed, step, *(("", 2**62) if sealed_search else (ascii_lowered, limit))),
        )
        lines = (LogRecord._make((*row[:4], self._db.locks.open(row[4], run_id), row[5])) for row in rows)
        return list(islice((line for line in lines if sealed_search in line.text.lower()), limit))

    def delete_lines_before(self, run_id: str, line: int) -> None:
        self._db.write("DELETE FROM logs WHERE run_id = ? AND line < ?", (run_id, line))

    def delete_before(self, moment: float) -> int:
        """By a run's end: a deployment may have started months before."""
        return self._db.write("DELETE FROM logs WHERE run_id IN (SELECT id FROM runs WHERE finished_at < ?)", (moment,))
