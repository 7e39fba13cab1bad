"""What a backup needs of the spool, and what a restore holds back because it may have changed since the backup."""

import json
import time
from typing import Any, Literal, NamedTuple

from towpath.store.database import Database

HoldKind = Literal["contract", "offering", "rejects", "token", "user", "workflow"]


class Hold(NamedTuple):
    kind: HoldKind
    name: str
    detail: Any = None
    """What it takes to release it."""


def queue_names(db: Database) -> list[str]:
    return [row[0] for row in db.rows("SELECT workflow FROM queues")]


def open_reject_keys(db: Database) -> list[str]:
    return [row[0] for row in db.rows("SELECT key FROM reject_sets WHERE open > 0")]


def holds(db: Database) -> list[Hold]:
    rows = db.rows("SELECT kind, name, detail FROM restore_holds ORDER BY kind, name")
    return [Hold(kind, name, json.loads(detail)) for kind, name, detail in rows]


def is_held(db: Database, kind: HoldKind, name: str) -> bool:
    return bool(db.row("SELECT 1 FROM restore_holds WHERE kind = ? AND name = ?", (kind, name)))


def hold(db: Database, kind: HoldKind, name: str, detail: object = None) -> None:
    db.write("INSERT INTO restore_holds VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (kind, name, json.dumps(detail)))


def forget(db: Database, held: Hold) -> bool:
    return bool(db.write("DELETE FROM restore_holds WHERE kind = ? AND name = ?", held[:2]))


def drop_what_was_due(db: Database) -> None:
    db.write("UPDATE cursors SET handled_until = ?, content = NULL", (time.time(),))
    db.write("UPDATE deliveries SET due_at = NULL, error = 'A restore gave it up.' WHERE due_at IS NOT NULL")


def hold_access(db: Database) -> None:
    """The first admin token is forgotten, so it works again only on a server that has it in its environment."""
    db.write("DELETE FROM tokens WHERE purpose <> 'api' OR (created_by = 'towpath' AND revoked_at IS NULL)")
    digests: dict[str, list[str]] = {}
    valid = "revoked_at IS NULL AND (expires_at IS NULL OR expires_at > ?)"
    for name, digest in db.rows(f"SELECT name, digest FROM tokens WHERE {valid}", (now := time.time(),)):
        digests.setdefault(name, []).append(digest)
    db.write(f"UPDATE tokens SET revoked_at = ? WHERE {valid}", (now, now))
    for name, its_digests in digests.items():
        hold(db, "token", name, its_digests)
    for name, *detail in db.rows("SELECT name, password_hash, created_at FROM users WHERE password_hash IS NOT NULL"):
        hold(db, "user", name, detail)
    db.write("UPDATE users SET password_hash = NULL")


def release_token(db: Database, held: Hold) -> None:
    for digest in held.detail:
        db.write("UPDATE tokens SET revoked_at = NULL WHERE digest = ?", (digest,))


def release_user(db: Database, held: Hold) -> None:
    """Unless they have a new password by now, or the name is someone else's."""
    sql = "UPDATE users SET password_hash = ? WHERE created_at = ? AND name = ? AND password_hash IS NULL"
    db.write(sql, (*held.detail, held.name))


def forget_stance(db: Database, contract: str, participant: str) -> None:
    db.write("DELETE FROM stances WHERE contract = ? AND participant = ?", (contract, participant))
    db.write("DELETE FROM letters WHERE recipient = ? AND subject = ?", (participant, f"contract/{contract}"))


def set_last_sequence(db: Database, workflow: str, sequence: int) -> None:
    db.write("INSERT INTO queues VALUES (?, NULL, '{}') ON CONFLICT DO NOTHING", (workflow,))
    memory = json.loads(db.row("SELECT memory FROM queues WHERE workflow = ?", (workflow,))[0])
    db.write("UPDATE queues SET memory = ? WHERE workflow = ?", (json.dumps(memory | {"sequence": sequence}), workflow))
