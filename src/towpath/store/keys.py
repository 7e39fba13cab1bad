"""All that the node's key seals, for checking and rotating it."""

from towpath.errors import TowpathError
from towpath.store import ciphers
from towpath.store.database import Database


def any_secret(db: Database) -> tuple[str, bytes] | None:
    row = db.row("SELECT name, sealed FROM secrets ORDER BY name LIMIT 1")
    return (row[0], bytes(row[1])) if row else None


def all_secrets(db: Database) -> list[tuple[str, bytes]]:
    return [(name, bytes(sealed)) for name, sealed in db.rows("SELECT name, sealed FROM secrets")]


def reseal_secret(db: Database, name: str, sealed: bytes) -> None:
    db.write("UPDATE secrets SET sealed = ? WHERE name = ?", (sealed, name))


def rewrap_locks(db: Database, old: bytes, new: bytes) -> None:
    for subject, lock_id, wrapped in db.rows("SELECT subject, id, by_node FROM locks"):
        if (key := ciphers.decrypt(old, wrapped, lock_id)) is None:
            raise TowpathError(f"The key of {subject} in the store is damaged. Restore a backup.")
        db.write("UPDATE locks SET by_node = ? WHERE id = ?", (ciphers.encrypt(new, key, lock_id), lock_id))
