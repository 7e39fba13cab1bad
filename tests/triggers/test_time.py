import signal
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from support import eventually, own

from towpath.views.triggers import BackfillRequest

EVERY_SECOND = {"cron": "* * * * * *"}


def soon(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def ticking(name, steps=None, **trigger):
    return {"name": name, "triggers": [EVERY_SECOND | trigger], "steps": steps or [own("note")]}


def gaps(runs):
    return {(b - a).total_seconds() for a, b in pairwise(sorted(run.scheduled_at for run in runs))}


def test_edits_neither_repeat_nor_drop_a_tick(server):
    for number in range(12):
        server.apply(ticking("edited") | {"description": str(number)})
        time.sleep(0.2)
    runs = server.ended("edited", 3)
    server.client.pause("edited")
    assert (gaps(runs), {run.trigger for run in runs}) == ({1}, {"cron"})


def test_resuming_starts_nothing_old(server):
    server.apply(ticking("paused", missed="all"))
    server.client.pause("paused")
    paused_at = datetime.now(UTC)
    assert server.client.triggers("paused")[0].note == "Paused by admin."
    time.sleep(2.1)
    resumed_at, before = datetime.now(UTC), len(server.client.runs("paused"))
    server.client.resume("paused")
    runs = server.ended("paused", before + 1)
    server.client.pause("paused")
    assert not [run for run in runs if paused_at < run.scheduled_at < resumed_at]


def test_overlap_policies(server):
    policies = ("skip", "queue", "allow", "replace")
    server.apply(*(ticking(each, [own("gate", settings={"name": "never"})], overlap=each) for each in policies))
    eventually(lambda: all(len(server.client.runs(each)) > 1 for each in policies))
    eventually(lambda: server.client.runs("replace", status="cancelled"))
    for each in policies:
        server.client.pause(each)
    found = {each: server.client.runs(each)[::-1] for each in policies}
    server.write("never", "")
    assert {each: [run.status for run in runs[:2]] for each, runs in found.items() if each != "replace"} == {
        "skip": ["running", "skipped"],
        "queue": ["running", "queued"],
        "allow": ["running", "running"],
    }
    assert found["queue"][1].reason == "It waits for earlier runs of 'queue'."
    assert found["replace"][0].error == f"Run {found['replace'][1].id} replaced it."


def test_a_one_off_time_fires_once(server):
    server.apply({"name": "once", "triggers": [{"at": soon(3)}], "steps": [own("note")]})  # Time to apply.
    assert server.ended("once")[0].trigger == "at"
    assert server.client.triggers("once")[0].note == "Its time has passed."


def test_a_window_skips_ticks_and_holds_what_brings_data(server):
    workflow = ticking("window") | {"suspend": [{"until": soon(3600)}], "concurrency": 1}
    workflow["triggers"].append({"event": "held"})
    server.apply(workflow)
    [held] = server.client.emit("held")
    assert server.ended("window")[0].reason == "It fell in a suspension window."
    assert server.client.status(held.id).reason.startswith("The workflow is suspended until")
    assert server.client.run("window", wait=True).status == "completed"
    server.apply(workflow | {"suspend": [], "triggers": []})
    assert server.client.status(held.id, wait=True).status == "completed"


def test_backfill(server):
    steps = [own("note", settings={"text": "${run.date} ${run.scheduled_at}", "file": "days"})]
    server.apply(ticking("daily", steps, cron="30 0 * * *", timezone="Europe/Brussels"))
    preview = server.json("backfill", "daily", "--from", "2026-03-28", "--until", "2026-03-31")
    assert ([tick["chosen"] for tick in preview], server.client.runs("daily")) == ([True] * 3, [])
    server.cli("backfill", "daily", "--from", "2026-03-29", "--until", "2026-03-31", "--yes")
    assert server.read("days") == "2026-03-29 2026-03-29T00:30:00+01:00\n2026-03-30 2026-03-30T00:30:00+02:00\n"
    ticks = server.client.backfill("daily", BackfillRequest(start="2026-03-28", until="2026-03-31", parallel=2))
    assert [tick.chosen for tick in ticks] == [True, False, False]


def test_downtime(own_server):
    server = own_server.up()
    server.apply(*(ticking(each, missed=each) for each in ("latest", "none", "all")))
    applied_at = datetime.now(UTC)  # A tick during the apply may be for only some of them.
    server.ended("all")
    server.down(signal.SIGKILL)
    time.sleep(3)
    up_since = datetime.now(UTC)
    server.up()
    eventually(lambda: any(run.scheduled_at > up_since + timedelta(seconds=1) for run in server.ended("none")))
    listed = server.client.runs(limit=1000)  # In one call, since they go on ticking.
    runs = {each: [run for run in listed if run.workflow == each] for each in ("latest", "none", "all")}
    assert gaps(runs["all"]) == {1}
    started = Counter(run.workflow for run in listed if run.status != "skipped" and run.scheduled_at > applied_at)
    assert started["latest"] == started["none"] + 1 < started["all"]
    assert "while the server was down" in server.client.runs("none", status="skipped")[0].reason


def test_a_backfill_is_never_late_and_is_cancelled_as_a_whole(server):
    steps = [own("gate", settings={"name": "backlog"})]
    server.apply(ticking("backlog", steps, cron="@daily") | {"deadline": "1ms"})
    ticks = server.client.backfill("backlog", BackfillRequest(start="2026-01-01", until="2026-01-06"))
    server.reached("backlog")
    server.client.cancel(ticks[0].run, backfill=True)
    assert [(run.status, run.late) for run in server.client.runs("backlog")] == [("cancelled", False)] * 5
