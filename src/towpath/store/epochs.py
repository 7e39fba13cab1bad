"""The epochs of the runs under way here, so that a write about one need not wait for the database's answer."""

import os

from towpath.store.database import Database


class Epochs:
    """Only for use inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._known: dict[str, int] = {}
        self._known_as_of = "", 0

    def of_active_runs(self) -> dict[str, int]:
        """Not of all. Callers add those that they find, and remove those that end."""
        present = self._db.settled_rows("SELECT stamp FROM takeover_stamp")[0][0], self._db.rollbacks
        if present != self._known_as_of:
            self._known, self._known_as_of = {}, present
        return self._known

    def announce_take_over(self) -> None:
        """The stamp is random, since a rollback would repeat a count."""
        self._db.send("UPDATE takeover_stamp SET stamp = ?", (os.urandom(8).hex(),))
