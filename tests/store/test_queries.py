"""Every query of the store, once on each database. After adding one, use it in a function here."""

import ast
import json
import sys
import time
from itertools import count
from pathlib import Path

from postgres_store import ON_POSTGRES

import towpath.store
from towpath.jobs import Arrival, Outcome, Remainder
from towpath.planning.plan import Plan
from towpath.store import keys, restoring, run_ids, spool_identity
from towpath.store.accounts import TokenRecord
from towpath.store.approvals import Question
from towpath.store.batches import Queue, Stop
from towpath.store.copying import TABLES, copy_store
from towpath.store.database import Database
from towpath.store.definitions import Content
from towpath.store.legs import Leg
from towpath.store.logs import LogRecord
from towpath.store.prometheus import Call, Exchange
from towpath.store.rejects import RejectSet
from towpath.store.resealing import reseal
from towpath.store.runs import Request, RunRecord, StageRecord
from towpath.store.sharing import Signed

pytestmark = ON_POSTGRES
NOW = 1_800_000_000.123456
ODD = "Zoë's \0 \uffff0 100% ? \\x $1"
NAMES = ["B", "_c", "a", "a-b", "ab", "É"]
"""In the order of their bytes, which is that of no language."""
SIGNED = Signed("partner", ODD, "signature")
STATEMENTS = ("row", "rows", "settled_rows", "write", "send")


def definitions(store):
    for name in reversed(NAMES):
        store.definitions.add_version("workflow", name, Content({"a": ODD}, None), author="me", message=ODD)
    store.definitions.add_version("offering", "o", Content({}, None), author="me", message="", uses=[("workflow", "a")])
    store.definitions.add_version("workflow", "ab", None, author="me", message="")
    assert list(store.definitions.current_versions("workflow")) == [name for name in NAMES if name != "ab"]
    found = [store.definitions.current("workflow", "a"), store.definitions.version("workflow", "ab", 1)]
    found += store.definitions.all_current("workflow") + store.definitions.deletions("workflow")
    found += store.definitions.history("workflow", "ab")
    yield [(each.name, each.version, each.content, each.message, each.created_at) for each in found]
    store.generated.set_source("a", ("group", "g"))
    store.generated.update_uses({("workflow", "B"): {("workflow", "a")}})
    yield store.generated.sources(), store.generated.source_of("a"), store.definitions.revision()
    assert store.definitions.dependants("workflow", "a") == [("offering", "o"), ("workflow", "B")]
    assert store.definitions.all_dependants("workflow") == {"a": [("offering", "o"), ("workflow", "B")]}
    assert [store.definitions.has_any(kind) for kind in ("offering", "pool")] == [True, False]


def runs(store):
    runs, plan = store.runs, store.runs.add_plan(Plan("a", [], {}))
    runs.delete_plan(runs.add_plan(Plan("gone", [], {}), shared=False))
    for run_id, request, fields in [
        ("r1", {}, {"status": "completed", "finished_at": NOW - 9, "scheduled_at": NOW, "unique_key": "once"}),
        ("r2", {"params": {"p": ODD}}, {"status": "failed", "error": ODD, "finished_at": NOW}),
        ("r3", {"dry_run": True}, {"status": "completed", "trigger": "transfer"}),
        ("r4", {"replay_of": "r2"}, {"version": None}),
        ("r5", {}, {"parent": "r4", "version": None}),
    ]:
        record = {"request": Request(run_id, run_id, **request), "version": 1} | fields
        assert runs.add(RunRecord(run_id, "a", plan, owner="me", created_at=time.time(), **record))
    assert not runs.add(runs.with_unique_key("once"))
    run = runs.get("r4")
    assert runs.take_over(run, "you")
    run.status, run.started_at = "running", NOW
    runs.update_if_owned(run)
    runs.update_if_owned(run)
    runs.save_stage_if_owned(runs.get("r1"), StageRecord("late"))
    for name in reversed(NAMES):
        runs.save_stage_if_owned(run, StageRecord(name, "running", 1, started_at=NOW))
    runs.save_stage_if_owned(run, StageRecord("a", "failed", 2, 1, ODD, Outcome(ODD), NOW, NOW + 1, ODD))
    assert list(runs.stages("r4")) == NAMES
    assert (runs.last_started("a").id, runs.unresolved_failures(["a", "B"])) == ("r2", ["r2"])
    yield runs.plan(plan), runs.stages("r4"), runs.ask_to_cancel("r4", "me"), runs.active(), runs.children("r4")
    yield runs.scheduled_between("a", NOW, NOW), runs.count("completed", after="", limit=9), runs.newest(9)
    yield runs.newest(9, workflow="a", status="queued", trigger="manual", parent="r4", before="z", after="r")
    yield store.upkeep.ended_runs("", "z", NOW, 9), store.upkeep.latest_successes(), store.upkeep.with_callers({"r5"})


def logs(store):
    for line, text in enumerate(["old", ODD, "Été ERROR"], 1):
        store.logs.add("r4", LogRecord(line, NOW, "step", "info", text, line == 2))
    store.logs.add("deleted meanwhile", LogRecord(1, NOW, None, "info", "", False))
    store.logs.delete_lines_before("r4", 2)
    for search, lines in [(None, [2, 3]), ("Été error", [3]), ("%", [2]), ("_", []), ("\0", [2])]:
        found = store.logs.read("r4", after=0, limit=9, printed=True, search=search)
        assert [each.line for each in found] == lines
        yield found
    yield store.logs.read("r4", after=0, limit=9, printed=False, step="step"), store.logs.last_line("r4")
    yield store.logs.delete_before(NOW)


def approvals(store):
    approvals = store.approvals
    yield [approvals.ask_once("r4", step, "r4", Question(ODD)) for step in "aab"], approvals.pending(9)
    yield approvals.decide_if_pending("r4", "a", "approved", "me", ODD), approvals.lapse_all_of("r4")
    yield approvals.get("r4", "b"), approvals.of_lineage("r4")


def batches(store):
    batches, run = store.batches, store.runs.get("r4")
    file = Arrival(ODD, "/".join(str(hash(n / 7)) for n in range(200)), 2**40, NOW, "surface", digest="d")
    assert batches.claim_unless_held(run) == batches.claim_unless_held(store.runs.get("r5")) == "r4"
    batches.save_if_held(run, Queue(2**40, stop=Stop("r2", "plan", "surface", ODD)))
    for sequence, (run_id, fate) in enumerate([("r1", "committed"), ("r2", "prepared"), ("r5", "prepared")], 2**40):
        batches.add("a", fate, file, Remainder(run_id, run_id, "in"), sequence, has_rows=True)
    batches.update(Remainder("r5", "r5", "in", tried=[ODD]))
    yield batches.withdraw("r2"), batches.finish("r1"), batches.unfinished("a"), batches.unfinished_lineages()
    yield batches.queue("a"), batches.of_run("r5"), batches.original_of("a", "d", 0), batches.newest("a", 9, None)
    for address in ("in", "in", "other"):
        batches.note_in_place("a", address, file)
    batches.note_gone("a", "other", file.path)
    assert batches.left_in_place("a", "in") == {file.path: ("surface", 2**40, "d")}
    assert not batches.left_in_place("a", "other")


def rejects(store):
    rejects = store.rejects
    for key, kind in [("k1", "record"), ("k1", "record"), ("k2", "file"), ("k3", "record")]:
        rejects.add_once(RejectSet(key, kind, "a", "step", "r2", "r2", "plan", ["in"], 20, "r2"))
    yield rejects.note_failure(2, "r4"), rejects.record(3, "discard", 2**20 - 1, "me")
    yield rejects.record(1, "correct", 0x5C00, "me", key="fix"), rejects.corrections(1)
    claim = rejects.action(rejects.record(1, "claim", 3, "me", run_id="r4", plan_id="plan"))
    yield rejects.claimed(), rejects.history(1), rejects.honour_claim(claim), rejects.get(1)
    yield rejects.newest(only_open=True, workflow="a", step="step", kind="record", run="r2"), rejects.open_counts()
    yield rejects.delete_settled_before(2 * NOW), sorted(rejects.keys()), sorted(rejects.runs())


def triggers(store):
    triggers, alerts = store.triggers, store.alerts
    yield triggers.keep_cursors("a", ["old"]), triggers.keep_cursors("a", [ODD])
    yield triggers.advance("a", ODD, 2 * NOW), triggers.advance("a", ODD, 1, ODD)
    assert triggers.cursor("a", ODD) == (2 * NOW, ODD)
    yield triggers.pause("a", "me"), triggers.pause("B", "me"), triggers.resume("a"), triggers.paused()
    yield triggers.first_occurrence("k"), triggers.first_occurrence("k"), triggers.forget_occurrences_before(NOW)
    yield triggers.note_for_good("always"), triggers.forget_occurrences_before(2 * NOW)
    assert (triggers.has_occurred("always"), triggers.has_occurred("never")) == (True, False)
    for _ in range(2):
        alerts.add("alert", "mail", json.dumps({"event": "run.failed", "workflow": "a", "run": "r2", "error": ODD}))
    yield alerts.note_attempt(1, ODD, NOW), alerts.note_attempt(2, None, None), alerts.due(NOW, 9)
    yield alerts.delete_before(2 * NOW), alerts.newest(9)


def access(store):
    access, accounts = store.access, store.accounts
    for name, replace in [("s", False), ("s", False), ("s", True), ("gone", True)]:
        access.set_secret(name, bytes(range(256)), "me", replace=replace)
    assert access.sealed_secret("s") == bytes(range(256))
    yield access.delete_secret("gone"), access.secrets()
    access.audit(ODD, "login", "".join(chr(0x10000 + hash(n / 7) % 9999) for n in range(5000)))
    access.audit("me", "run", "workflow/a", ODD)
    yield access.trail(9, actor="me", action="run", subject="workflow/a", before=2**62)
    yield store.upkeep.delete_audit_before(NOW), [accounts.add_user(name, "viewer") for name in "aab"]
    yield accounts.set_role("a", "admin"), accounts.set_password("a", "hash"), accounts.delete_user("b")
    for digest, purpose in [("1", "api"), ("2", "session"), ("3", "api")]:
        yield accounts.add_token(TokenRecord(digest, purpose, "a", None, None, "me", time.time(), 2 * NOW))
    yield accounts.revoke_sessions_from("issuer"), accounts.revoke_sessions_not_from("issuer", "a")
    yield accounts.revoke_one("3"), accounts.forget_ended_sessions(), accounts.valid_token("1"), accounts.api_tokens()
    yield accounts.bind_name("a", "issuer", ODD), accounts.name_of("issuer", ODD), accounts.release_name("b")
    yield accounts.user("a"), accounts.users()


def sharing(store):
    sharing = store.sharing
    yield sharing.set_identity({}), sharing.set_identity({"name": ODD}), sharing.identity()
    yield [sharing.add_pin("o", {"a": n}, "me") for n in (1, 2)], sharing.pin("o"), sharing.last_pinned("o")
    yield sharing.add_reference_value("ref", 1, ODD), sharing.reference_values("ref")
    yield sharing.offer_latest("o", "r2"), sharing.offer_latest("o", "r1"), sharing.latest_runs()
    assert [sharing.set_stance_if_newer("c", SIGNED, NOW + n) for n in (0, 0, 1e-6)] == [True, False, True]
    yield sharing.dismiss_stance("c", "partner"), sharing.stances("c")
    yield sharing.contracts_with_stances(), sharing.contracts_with_stances("nobody")
    yield sharing.add_revocation("d", "partner"), sharing.revoker_of("d")
    yield sharing.keep_agreement("d", [SIGNED]), sharing.agreement("d")
    yield [sharing.add_letter("partner", subject, "tell", ODD) for subject in "aab"], sharing.recipients()
    yield sharing.remove_letter_if_unchanged(sharing.letters("partner", 9)[0]), sharing.letters("partner", 9)
    yield sharing.use_nonce("n", NOW), sharing.use_nonce("n", NOW), sharing.forget_nonces_expired_by(NOW)


def transfers(store):
    legs, exchanges = store.legs, store.prometheus
    for position in (0, 0, 1):
        legs.save(Leg("t", position, "c", "partner", "d", ["me"], SIGNED, "running", NOW))
    yield legs.get("t", 1), legs.of_transfer("t"), legs.active(), legs.count_uses("c", "partner")
    yield legs.newest_transfers(9, contract="c", before="z"), legs.uses(9, contract=None, after="")
    for name, cleared in [("e1", False), ("e1", True), ("e2", False)]:
        exchanges.save(Exchange(name, "o", Call("c", "record"), NOW, "soon", name, cleared=cleared))
    yield exchanges.forget_cleared_before("z"), exchanges.get("e1"), exchanges.of_delivery("e2"), exchanges.active()


def cluster(store):
    drained = store.drained_workers
    yield [drained.add(name, "me") for name in "aab"], drained.remove("b"), drained.all()
    yield spool_identity.save(store.database, "id", ODD), spool_identity.read(store.database)


def encryption(store):
    locks = store.locks
    with store.atomic():
        for subject in ("workflow/a", "alert/alert"):
            locks.put(subject, bytes(32), "{}")
        reseal(store.database)
        locks.derive("workflow", "B", [("workflow", "a")])
    with locks.asked_by(()):
        yield locks.guarded(), store.runs.newest(9), store.rejects.open_counts(), store.alerts.newest(9)
    keys.rewrap_locks(store.database, *[bytes.fromhex(locks.node_key())] * 2)
    keys.reseal_secret(store.database, "s", b"\0")
    yield keys.any_secret(store.database), keys.all_secrets(store.database)
    with store.atomic():
        for subject in ("workflow/a", "alert/alert"):
            locks.remove(subject)
        reseal(store.database)


def after_a_restore(store):
    db = store.database
    yield restoring.queue_names(db), sorted(restoring.open_reject_keys(db)), restoring.drop_what_was_due(db)
    restoring.hold_access(db)
    yield (held := restoring.holds(db)), restoring.is_held(db, "user", "a")
    yield restoring.release_token(db, held[0]), restoring.release_user(db, held[1]), restoring.forget(db, held[0])
    yield restoring.forget_stance(db, "other", "partner"), restoring.set_last_sequence(db, "B", 7)
    yield store.runs.delete("r3")


SUBJECTS = [definitions, runs, logs, approvals, batches, rejects, triggers, access, sharing, transfers, cluster]
SUBJECTS += [encryption, after_a_restore]


def contents(store):
    tables = (table for table in TABLES if not table.endswith("_stamp"))
    return {table: sorted(store.database.rows(f"SELECT * FROM {table}"), key=repr) for table in tables}


def places_with_sql():
    """The lease is only ever in PostgreSQL, where the tests of fail-over use it."""
    others = ("database.py", "sqlite.py", "copying.py", "lease.py")
    return {
        (file.name, node.lineno)
        for file in Path(towpath.store.__file__).parent.glob("*.py")
        if file.name not in others
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and getattr(node.func, "attr", getattr(node.func, "id", "")) in STATEMENTS
    }


async def test_every_query_gives_the_same_on_both_databases_and_so_does_a_copy(tmp_path, url, open_store, monkeypatch):
    used, seen = set(), []

    def noting_its_caller(method):
        def noted(*arguments):
            used.add((Path(sys._getframe(1).f_code.co_filename).name, sys._getframe(1).f_lineno))
            return method(*arguments)

        return noted

    for name in STATEMENTS:
        monkeypatch.setattr(Database, name, noting_its_caller(getattr(Database, name)))
    monkeypatch.setattr(run_ids, "_last_id", 0)  # Or the runs of later tests would get ids from the future.
    for address in (tmp_path / "store.db", url):
        monkeypatch.setattr(time, "time", count(NOW).__next__)
        store = open_store(address)
        answers = {each.__name__: repr(list(each(store))) for each in SUBJECTS}
        await store.durable()
        seen.append((answers, contents(store)))
    assert seen[0] == seen[1]
    assert places_with_sql() - used == set(), __doc__

    copy_store(url, tmp_path / "copy.db")
    copy_store(tmp_path / "copy.db", url + "_copy")
    copy = open_store(url + "_copy")
    assert contents(copy) == seen[0][1]
    copy.rejects.add_once(RejectSet("k4", "file", "a", "step", "r2", "r2", "plan", [], 1, "r2"))
    assert (copy.rejects.get(3), copy.rejects.get(4).key) == (None, "k4"), "A number is never given twice."
