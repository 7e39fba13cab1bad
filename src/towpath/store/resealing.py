"""After a change to what is encrypted: bringing every stored record under the key that it should have now."""

import json
from collections.abc import Mapping

from towpath.store.batches import Batches
from towpath.store.database import Database
from towpath.store.locks import Guards, sealed_with
from towpath.store.run_locks import HIDDEN, sealed_request

_OF_A_RUN = {
    "stages": ("id", ["reason", "outcome", "warning"]),
    "logs": ("line", ["text"]),
    "approvals": ("step", ["question"]),
}
"""By table: what tells a run's rows apart, and the columns that are sealed."""


def reseal(db: Database) -> None:
    locks, of_runs = db.locks, db.run_locks
    sql = "SELECT kind, name, version, substr(coalesce(content, message), 1, 40) FROM versions"
    for kind, name, version, start in db.rows(sql):
        if sealed_with(start) != locks.key_id(guards := locks.guards(f"{kind}/{name}")):
            key = {"kind": kind, "name": name, "version": version}
            _rewrite(db, "versions", key, ["content", "message"], guards, f"{kind}/{name}/{version}")
    for plan_id, start in db.rows("SELECT id, substr(plan, 1, 40) FROM plans"):
        if sealed_with(start) != locks.key_id(guards := of_runs.of_plan(plan_id)):
            _rewrite(db, "plans", {"id": plan_id}, ["plan"], guards, plan_id)
    last = ""
    while page := db.rows("SELECT id, request FROM runs WHERE id > ? ORDER BY id LIMIT 1000", (last,)):
        for last, request in page:
            if sealed_with(sealed_request(request)) != locks.key_id(guards := of_runs.of_run(last)):
                _reseal_run(db, last, request, guards)
    Batches(db).reseal()
    _veil_deliveries(db)


def _veil_deliveries(db: Database) -> None:
    """Alerts leave the node, so they lose their details for good."""
    for delivery, alert, text, error in db.rows("SELECT id, alert, message, error FROM deliveries"):
        if error and db.locks.guards(f"alert/{alert}"):
            db.write("UPDATE deliveries SET error = ? WHERE id = ?", (HIDDEN, delivery))
        if (veiled := db.run_locks.veiled_event(message := json.loads(text))) != message:
            db.write("UPDATE deliveries SET message = ? WHERE id = ?", (json.dumps(veiled), delivery))


def _reseal_run(db: Database, run_id: str, request: str, guards: Guards) -> None:
    request = db.run_locks.seal_request(db.run_locks.open_request(request, run_id), guards, run_id)
    db.write("UPDATE runs SET request = ? WHERE id = ?", (request, run_id))
    _rewrite(db, "runs", {"id": run_id}, ["reason", "error"], guards, run_id)
    for table, (part, columns) in _OF_A_RUN.items():
        for (value,) in db.rows(f"SELECT {part} FROM {table} WHERE run_id = ?", (run_id,)):
            _rewrite(db, table, {"run_id": run_id, part: value}, columns, guards, run_id)


def _rewrite(
    db: Database, table: str, key: Mapping[str, object], columns: list[str], guards: Guards, place: str
) -> None:
    where = " AND ".join(f"{name} = ?" for name in key)
    stored = db.row(f"SELECT {', '.join(columns)} FROM {table} WHERE {where}", [*key.values()])
    values = [db.locks.seal(db.locks.open(each, place), guards, place) for each in stored]
    assignments = ", ".join(f"{name} = ?" for name in columns)
    db.write(f"UPDATE {table} SET {assignments} WHERE {where}", [*values, *key.values()])
