"""Which workflows were generated from what, and what their sources refer to."""

from collections import defaultdict

from towpath.store.database import Database

Key = tuple[str, str]


class GeneratedWorkflows:
    def __init__(self, database: Database) -> None:
        self._db = database

    def sources(self) -> dict[str, Key]:
        """By workflow, the kind and name of the definition that it comes from."""
        return {row[0]: (row[1], row[2]) for row in self._db.rows("SELECT * FROM generated ORDER BY workflow")}

    def source_of(self, workflow: str) -> Key | None:
        row = self._db.row("SELECT source_kind, source_name FROM generated WHERE workflow = ?", (workflow,))
        return (row[0], row[1]) if row else None

    def set_source(self, workflow: str, source: Key | None) -> None:
        self._db.write("DELETE FROM generated WHERE workflow = ?", (workflow,))
        if source:
            self._db.write("INSERT INTO generated VALUES (?, ?, ?)", (workflow, *source))

    def update_uses(self, uses: dict[Key, set[Key]]) -> None:
        """What a source refers to can change without a new version of it, as when a table in its SQL gets an entity."""
        stored: dict[Key, set[Key]] = defaultdict(set)
        for kind in {kind for kind, _ in uses}:
            for row in self._db.rows("SELECT name, on_kind, on_name FROM dependencies WHERE kind = ?", (kind,)):
                stored[kind, row[0]].add(row[1:])
        for key, used in uses.items():
            if used != stored[key]:
                self._db.write("DELETE FROM dependencies WHERE kind = ? AND name = ?", key)
                for each in used:
                    self._db.write("INSERT INTO dependencies VALUES (?, ?, ?, ?)", (*key, *each))
