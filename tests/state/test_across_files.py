"""Duplicates and sessions across files, in real runs."""

import os
import time
from itertools import count

import pytest
from support import contents_in, eventually, paths_in, step_of

from towpath.errors import Invalid

COLLECT = {"uses": "collect", "with": {"path": "inbox/*.csv", "delete": True, "settle": "1ms", "duplicates": "process"}}
_names, _numbers = (f"state{n}" for n in count()), count(10**9)


def write(folder="out", **keys):
    return {"uses": "write", "with": {"path": folder + "/${batch.sequence}.csv"}} | keys


def once(on_error=None, id="once", **settings):
    step = {"id": id, "uses": "deduplicate", "with": {"keys": ["id"], "within": "30d"} | settings}
    return step | ({"on_error": on_error} if on_error else {})


def calls(on_error="fail", **settings):
    usual = {"by": ["id"], "columns": {"sum": "sum(n)"}, "close_when": "type = 'stop'", "time": "at", "timeout": "1h"}
    given = {key: value for key, value in (usual | {"flush": "${params.flush}"} | settings).items() if value}
    return {"id": "calls", "uses": "sessions", "on_error": on_error, "with": given}


class Queue:
    def __init__(self, project):
        self.project, self.name = project, next(_names)

    def run(self, steps, *files, status="completed", flush=False, **options):
        """A file is its lines, with spaces between them."""
        for lines in files:
            number = next(_numbers)
            os.utime(self.project.write(f"inbox/{number}.csv", lines.replace(" ", "\n") + "\n"), (number, number))
        params = {"flush": {"type": "boolean", "default": False}}
        definition = {"name": self.name, "params": params, "steps": [COLLECT, *steps]}
        run = self.project.run(definition, {"flush": flush}, **options)
        assert run.status == status, run.error
        return run

    def taken(self, folder="out"):
        """The rows of each new output."""
        paths = sorted(self.project.folder.glob(f"{folder}/*.csv"), key=lambda path: int(path.stem))
        found = [" ".join(path.read_text().split()[1:]) for path in paths]
        for path in paths:
            path.unlink()
        return found

    def state(self):
        return list(contents_in(self.project.folder.parent, f"home[0-9]*/spool/state/{self.name}/*/*").values())


@pytest.fixture
def queue(project):
    return Queue(project)


def test_a_key_passes_once_across_files_and_runs_and_counts_balance(queue):
    steps = [once(keys=["id", "part"]), write()]
    run = queue.run(steps, "id,part secret,1 secret,2 secret,1", "id,part secret,2 ab,c a,bc")
    step = step_of(run, "once")
    assert (step.rows_in, step.rows_out, step.filtered, step.attributes) == (6, 4, 2, {"duplicates": 2})
    queue.run([once(keys=["PART", "id"]), write()], "part,ID 1,secret 01,secret", "id,part")
    assert queue.taken() == ["secret,1 secret,2", "ab,c a,bc", "01,secret", ""]
    assert queue.state()
    assert not any(b"secret" in file for file in queue.state())


def test_duplicates_can_be_routed_or_rejected(queue, project):
    routed = [once(duplicates="route"), write(**{"from": "once.unique"}), write("again", **{"from": "once.duplicate"})]
    queue.run(routed, "id a b", "id b c c")
    assert (queue.taken(), queue.taken("again")) == (["a b", "c"], ["", "b c"])
    run = queue.run([once(duplicates="reject"), write()], "id d a")
    assert [(each["position"], each["row"]) for each in project.rejects(run)] == [(3, {"id": "a"})]
    assert queue.taken() == ["d"]


def test_a_file_that_does_not_commit_leaves_no_key(queue, project):
    steps = [once(), {"uses": "derive", "with": {"columns": {"n": "n * 2"}}}, write()]
    queue.run(steps, "id,n a,1", dry_run=True)
    queue.run(steps, "id,n b,1 c,x", "id,n d,1", status="failed")
    min(project.folder.glob("inbox/*")).write_text("id,n\nb,1\nc,2\na,3\n")
    queue.run(steps)
    assert queue.taken() == ["a,2", "d,2", "b,2 c,4"]


def test_other_keys_are_refused_and_a_blank_key_is_a_bad_row(queue):
    queue.run([once(), write()], "id,n a,b")
    assert "a new `id`" in queue.run([once(keys=["n"]), write()], "id,n b,a ,c", status="failed").error
    assert "the key is blank" in queue.run([once(), write()], status="failed").error
    queue.run([once(keys=["n"], id="fresh"), write()])
    assert queue.taken() == ["a,b", "b,a ,c"]


def test_keys_expire_by_the_clock(queue):
    queue.run([once(), write()], "id a b")
    time.sleep(0.002)
    queue.run([once(within="1ms"), write()], "id a")
    assert (queue.taken(), len(queue.state())) == (["a b", "a"], 1)


def test_keys_expire_by_the_time_of_the_records(queue, project):
    files = ["id,at a,2024-01-01 b,2024-01-20", "id,at a,2024-01-01 c,2024-02-10 d,2999-01-01 e,soon"]
    run = queue.run([once("reject", time="at"), write()], *files, "id,at a,2024-01-01 a,2024-02-11 b,2024-02-11")
    assert queue.taken() == ["a,2024-01-01 b,2024-01-20", "c,2024-02-10", "a,2024-02-11"]
    reasons = [each["reason"] for each in project.rejects(run)]
    assert [any(words in each for each in reasons) for words in ("future", "not a real date", "older than")] == [
        True
    ] * 3
    # What was forgotten stays unknown, however long the window becomes.
    assert (
        "older than"
        in queue.run([once(time="at", within="900d"), write()], "id,at z,2024-01-02", status="failed").error
    )
    queue.run([once(time="at", too_old="pass"), write()])
    assert queue.taken() == ["z,2024-01-02"]


def records(*lines):
    return " ".join(["id,type,n,at", *(line.replace("@", ",2024-05-01T") for line in lines)])


def test_sessions_close_time_out_and_are_flushed(queue, project):
    steps = [calls("reject"), write()]
    files = [
        records("a,start,0.1@10:00", "b,start,1@10:00", "c,start,x@10:01"),
        records("a,part,0.1@10:20", "a,stop,0.1@10:30", "a,part,5@10:25", "a,start,7@10:40"),
        records("d,start,2@11:10"),
    ]
    run = queue.run(steps, *files)
    assert queue.taken() == ["", "a,0.3,condition a,5,late", "b,1,timeout"]
    assert [(each["position"], each["column"]) for each in project.rejects(run)] == [(4, "n")]
    assert queue.run(steps).reason == "No file was waiting."
    queue.run(steps, records("d,part,2@11:11"), flush=True)
    assert queue.taken() == ["", "a,7,flush d,4,flush"]
    assert queue.run(steps, flush=True).reason == "No file was waiting."
    assert not any(b"start" in file for file in queue.state())


def test_sessions_time_out_when_no_more_files_come(queue):
    steps = [calls(timeout="300ms"), write()]
    queue.run(steps, records("a,start,1@10:00"))
    time.sleep(0.3)
    queue.run(steps)
    queue.run([calls(), write()], records("a,stop,2@10:00"))
    assert queue.taken() == ["", "a,1,timeout", "a,2,condition"]


def test_without_a_time_column_the_files_tell_the_time(queue):
    steps = [calls(time=None, timeout="2s"), write()]
    queue.run(steps, "id,type,n a,start,1", "TYPE,n,id,more part,2,a,x", "id,type,n", "id,type,n", "id,type,n a,stop,4")
    assert queue.taken() == ["", "", "", "", "a,3,timeout a,4,condition"]


def test_late_records_can_be_rejected_and_the_key_cannot_change(queue, project):
    step = calls(late="reject")
    del step["on_error"]
    run = queue.run([step, write()], records("a,stop,1@12:00"), records("b,stop,1@10:00", "c,stop,1@11:30"))
    assert queue.taken() == ["a,1,condition", "c,1,condition"]
    assert [each["row"]["id"] for each in project.rejects(run)] == ["b"]
    assert "a new `id`" in queue.run([calls(by=["type"]), write()], records(), status="failed").error


def test_open_sessions_are_not_left_behind(queue):
    queue.run([calls(), write()], records("a,start,1@10:00"))
    renamed = [calls() | {"id": "renamed"}, write()]
    assert "'calls' still holds open sessions" in queue.run(renamed, status="failed").error
    queue.run([calls(), write()], flush=True)
    queue.run(renamed, records("a,stop,2@10:01"))
    assert queue.taken() == ["", "a,1,flush", "a,2,condition"]


def test_corrected_records_are_checked_and_join_their_session(queue, project):
    steps = [once("reject", keys=["type"]), calls("reject"), write()]
    queue.run(steps, records("a,start,1@10:00", "a,part,x@10:01", "a,,4@10:02"))
    sources = project.define((project.folder / "workflow.yaml").read_text())
    project.client.correct_errors({"n": "2"}, workflow=queue.name, step="calls")
    project.client.correct_errors({"type": "more"}, workflow=queue.name, step="once")
    project.client.replay_errors(workflow=queue.name, sources=sources, wait=True)
    queue.run(steps, records("a,more,4@10:02", "a,stop,8@10:03"))
    assert queue.taken() == ["", "", "", "a,15,condition"]


def test_a_flush_skips_the_steps_before_its_sessions(queue):
    clean = [{"uses": "derive", "with": {"columns": {"n": "n * 2"}}}, {"uses": "sort", "with": {"by": ["at"]}}]
    queue.run([once(keys=["id", "at"]), *clean, calls(), write()], records("a,start,1@10:00"), flush=True)
    assert queue.taken() == ["", "a,2,flush"]


def test_a_flush_writes_only_where_sessions_go(queue):
    raw = write("raw", **{"from": "collect"})
    queue.run([calls(), write(), raw], records("a,start,1@10:00"), flush=True)
    assert (queue.taken(), len(queue.taken("raw"))) == (["", "a,1,flush"], 1)
    plain = {
        "id": "plain",
        "uses": "derive",
        "from": "collect",
        "with": {"columns": {"sum": "n * 1", "closed_by": "'-'"}},
    }
    three = {"uses": "select", "with": {"columns": ["id", "sum", "closed_by"]}}
    both = {"uses": "union", "from": ["calls", "select"]}
    queue.run([calls(), plain, three, both, write()], records("b,start,2@10:01"), flush=True)
    assert queue.taken() == ["b,2,-", "b,2,flush"]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (once(keep="last"), "the first stays"),
        (once(within=None, time="at"), "nothing without `within`"),
        (once(duplicates="${params.flush}"), "cannot be looked up"),
        (calls(time=None, late="reject"), "no record is late"),
    ],
)
def test_mistakes(queue, step, message):
    with pytest.raises(Invalid, match=message):
        queue.run([step])


@pytest.mark.parametrize(("within", "stays"), [("30d", True), ("1ms", False)])
def test_a_removed_step_s_keys_go_once_they_have_expired(project, within, stays):
    queue = Queue(project)
    queue.run([once(within=within), write()], "id a")
    [folder] = project.folder.parent.glob(f"home[0-9]*/spool/state/{queue.name}")
    assert list(folder.glob("once/*"))
    queue.run([write()], "id b")
    eventually(lambda: bool(paths_in(folder, "once/*")) == stays)
