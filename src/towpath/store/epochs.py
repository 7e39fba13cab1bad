"""The epochs of the runs under way here, so that saving a stage need not wait for the database's answer."""

import os

from towpath.store.database import Database


class Epochs:
    """Only for use inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._known: dict[str, int] = {}
        self._stamp = ""
        self._checked_in: int | None = None

    def of(self, run_id: str) -> int | None:
        if self._checked_in != self._db.transaction:
            if (stamp := self._db.row("SELECT stamp FROM takeover_stamp")[0]) != self._stamp:
                self._known, self._stamp = {}, stamp
            self._checked_in = self._db.transaction
        if run_id not in self._known and (row := self._db.row("SELECT epoch FROM runs WHERE id = ?", (run_id,))):
            self._known[run_id] = row[0]
        return self._known.get(run_id)

    def note(self, run_id: str, epoch: int | None) -> None:
        """None once the run has ended or is gone."""
        if epoch:
            self._known[run_id] = epoch
        else:
            self._known.pop(run_id, None)

    def announce_take_over(self) -> None:
        """The stamp is random, since a rollback would repeat a count."""
        self._db.send("UPDATE takeover_stamp SET stamp = ?", (os.urandom(8).hex(),))
        self._checked_in = None
