"""`collect` in runs that someone starts and waits for."""

import os
import time
from itertools import count

import pytest
from support import eventually, own, step_of

from towpath.errors import Invalid, StepError
from towpath.jobs import Publish, Staged
from towpath.runner.staging import publish

WRITE = {"uses": "write", "with": {"path": "out/${batch.sequence}_${batch.stem}.csv"}}
DOUBLE = {"uses": "derive", "with": {"columns": {"twice": "n * 2"}}}
RUNNING_TOTAL = """
@service(keeps_state=True)
def total(rows: pl.DataFrame, *, step: Step) -> pl.DataFrame:
    before = int(step.state.path(step.state.value).read_text()) if step.state.value else 0
    now = before + sum(map(int, rows["n"]))
    with step.state.create() as (name, file):
        file.write(str(now).encode())
    step.state.save(name, [name])
    return pl.DataFrame({"total": [now]})
"""
_names, _times = (f"queue{n}" for n in count()), count(10**9)


class Queue:
    def __init__(self, project):
        self.project, self.name = project, next(_names)

    def put(self, **files):
        for name, cells in files.items():
            path = self.project.write(f"inbox/{name}.csv", "n\n" + "".join(f"{cell}\n" for cell in str(cells).split()))
            os.utime(path, (next(_times),) * 2)

    def run(self, *steps, wait=True, dry_run=False, **settings):
        collect = {"uses": "collect", "with": {"path": "inbox/*.csv", "archive": "done", "settle": "1ms"} | settings}
        definition = {"name": self.name, "steps": [collect, *(steps or [DOUBLE, WRITE])]}
        return self.project.run(definition, wait=wait, dry_run=dry_run)

    def names(self, folder):
        path = self.project.folder / folder
        return sorted(os.listdir(path)) if path.exists() else []

    def files_of(self, run):
        found = self.project.client.runs(parent=run.id, limit=1000)[::-1]
        return [(each.batch.name, each.status, each.batch.sequence) for each in found]


@pytest.fixture
def queue(project):
    return Queue(project)


def test_files_commit_oldest_first_with_numbers_that_go_on(queue, project):
    queue.put(c="1 2", a=3, b=4)
    run = queue.run()
    assert run.status == "completed", run.error
    assert (queue.names("inbox"), queue.names("done")) == ([], ["a.csv", "b.csv", "c.csv"])
    assert project.read("out/1_c.csv") == "n,twice\n1,2\n2,4\n"
    assert queue.files_of(run) == [("c.csv", "completed", 1), ("a.csv", "completed", 2), ("b.csv", "completed", 3)]
    assert (step_of(run, "write").rows_in, step_of(run, "collect").attributes["files"], len(run.published)) == (4, 3, 3)
    queue.put(a=5)
    assert queue.run(digits=3).status == "completed"
    assert queue.names("out") == ["004_a.csv", "1_c.csv", "2_a.csv", "3_b.csv"]
    assert (project.read("done/a.csv"), project.read("done/a~2.csv")) == ("n\n3\n", "n\n5\n")
    assert queue.run().reason == "No file was waiting."


def test_a_slow_file_holds_back_the_commits_behind_it_but_not_their_work(queue, project):
    project.code("""
        def slow(rows: pl.DataFrame) -> pl.DataFrame:
            open(f"saw{rows['n'][0]}", "w").close()
            while rows["n"][0] == "1" and not os.path.exists("go"):
                time.sleep(0.01)
            return rows
    """)
    queue.put(a=1, b=2, c=3)
    run = queue.run(own("slow"), WRITE, wait=False)
    eventually(lambda: project.client.status(run.id) and len(list(project.folder.glob("saw*"))) == 3)
    assert (queue.names("out"), queue.names("done")) == ([], [])
    project.write("go", "")
    assert project.client.status(run.id, wait=True).status == "completed"
    assert queue.names("out") == ["1_a.csv", "2_b.csv", "3_c.csv"]


def test_a_bad_file_stops_the_queue_and_nothing_behind_it_shows(queue, project):
    queue.put(a=1, b="2 x", c=3, d=4)
    run = queue.run()
    assert run.status == "failed"
    assert "The queue stops at b.csv" in run.error
    assert "of b.csv, column 'n'" in step_of(run, "derive").error
    assert (queue.names("out"), queue.names("inbox")) == (["1_a.csv"], ["b.csv", "c.csv", "d.csv"])
    assert queue.files_of(run) == [("a.csv", "completed", 1), ("b.csv", "failed", None)]
    assert not list(project.folder.rglob(".towpath-*"))
    assert queue.run(DOUBLE | {"on_error": "reject"}, WRITE).status == "completed"
    assert queue.names("out") == ["1_a.csv", "2_b.csv", "3_c.csv", "4_d.csv"]


def test_bad_and_duplicate_files_leave_no_gap_and_no_trace_in_the_state(queue, project):
    project.code(RUNNING_TOTAL)
    queue.put(a=1, b="10 x", c=100, d=1, e=1000, f=100, g=10000)
    run = queue.run(own("total"), DOUBLE | {"from": "collect"}, WRITE | {"from": "total"}, set_aside="bad")
    assert run.status == "completed", run.error
    totals = {name: project.read(f"out/{name}").split()[1] for name in queue.names("out")}
    assert totals == {"1_a.csv": "1", "2_c.csv": "101", "3_e.csv": "1101", "4_g.csv": "11101"}
    assert (queue.names("bad"), queue.names("inbox")) == (["b.csv"], [])
    assert step_of(run, "collect").attributes == {"files": 4, "duplicates": 2, "set_aside": 1}
    assert "d.csv has the content of a.csv" in project.log(run)
    queue.put(h=5)
    dry = queue.run(own("total"), WRITE, dry_run=True)
    assert "5_h.csv" in project.log(dry)
    queue.run(own("total"), WRITE)
    assert project.read("out/5_h.csv") == "total\n11106\n"
    assert len(list(project.folder.parent.glob(f"home[0-9]*/spool/state/{queue.name}/total/*"))) == 1


def test_files_without_records_are_no_duplicates(queue):
    queue.put(a="", b="")
    queue.run()
    assert queue.names("out") == ["1_a.csv", "2_b.csv"]


def test_a_file_left_in_place_is_known_by_path_and_content(queue, project):
    queue.put(a=1)
    queue.run(archive=None)
    queue.put(a=1)
    assert queue.run(archive=None).reason == "No file was waiting."
    queue.put(a=2)
    queue.run(archive=None)
    assert (queue.names("out"), queue.names("inbox")) == (["1_a.csv", "2_a.csv"], ["a.csv"])
    queue.put(a="2 3")
    assert "has grown since it was collected" in queue.run(archive=None).error


def test_a_file_waits_while_it_is_open_however_long_its_writer_pauses(queue, project):
    queue.put(a=1)
    project.write("inbox/c.csv.part", "n\n")
    with (project.folder / "inbox/b.csv").open("w") as upload:
        print("n\n2", file=upload, flush=True)
        run = queue.run(wait=False, path="inbox/*")
        eventually(lambda: project.client.status(run.id).reason == "It waits until b.csv is whole.")
        time.sleep(0.05)
        print("3", file=upload)
    assert project.client.status(run.id, wait=True).status == "completed"
    assert (project.read("out/2_b.csv"), queue.names("inbox")) == ("n,twice\n2,4\n3,6\n", ["c.csv.part"])


def test_no_output_is_replaced(queue, project):
    queue.put(a=1, b=2)
    run = queue.run({"uses": "write", "with": {"path": "out/all.csv"}})
    assert "all.csv exists, and under `collect` no file is replaced" in run.error
    assert (project.read("out/all.csv"), queue.names("inbox"), queue.names("out")) == ("n\n1\n", ["b.csv"], ["all.csv"])


def test_the_next_run_finishes_a_file_that_committed_and_could_not_be_archived(queue, project):
    queue.put(a=1)
    blocker = project.write("done", "a file where the folder should be")
    assert "has committed, and cannot be finished yet" in queue.run().error
    (project.folder / "out/1_a.csv").unlink()
    blocker.unlink()
    queue.put(b=2)
    assert (run := queue.run()).status == "completed"
    assert (queue.names("out"), queue.names("done")) == (["2_b.csv"], ["a.csv", "b.csv"])
    assert "1_a.csv, which is not there now" in project.log(run)


def test_a_file_left_by_another_inbox_is_not_put_away_by_this_ones_rules(queue, project):
    for name, is_mended in (("a", True), ("b", False)):
        queue.put(**{name: ord(name)})
        blocker = project.write(f"done_{name}", "a file where the folder should be")
        assert "cannot be finished yet" in queue.run(archive=f"done_{name}").error
        if is_mended:
            blocker.unlink()
        run = queue.run(path="other/*.csv", archive=None, delete=True)
        assert run.status == "completed", run.error
    assert (queue.names("done_a"), queue.names("inbox")) == (["a.csv"], ["b.csv"])
    assert "Files that are done stay in" in project.log(run)


def test_an_output_that_is_swept_away_while_it_waits_is_made_again(queue, project):
    project.code("""
        def slow(rows: pl.DataFrame) -> pl.DataFrame:
            while rows["n"][0] == "1" and not os.path.exists("go"):
                time.sleep(0.01)
            return rows
    """)
    queue.put(a=1, b=2)
    run = queue.run(own("slow"), WRITE, wait=False)

    def staged():
        files = (project.client.status(each.id) for each in project.client.runs(parent=run.id))
        return [each.id for each in files if step_of(each, "write").status == "completed"]

    next(project.folder.glob(f".towpath-{eventually(staged)[0]}-*")).unlink()
    project.write("go", "")
    assert "b.csv: Something outside Towpath removed" in project.client.status(run.id, wait=True).error
    queue.run()
    assert queue.names("out") == ["1_a.csv", "2_b.csv"]


def commit_and_lose(queue, project):
    """`b.csv` commits, but the name of its second output is taken by then. While that waits, it is swept away."""
    gate = """
def gate(rows: pl.DataFrame) -> pl.DataFrame:
    while os.path.exists("hold"):
        time.sleep(0.01)
    return rows
"""
    project.code(RUNNING_TOTAL + gate)
    first = {"id": "first", "uses": "write", "with": {"path": "out/${batch.sequence}_first.csv"}, "retries": 1}
    steps = [own("total"), first, WRITE | {"id": "second", "from": "total", "retries": 1}]
    steps.append(own("gate") | {"from": "total"})
    queue.put(a=1)
    assert queue.run(*steps).status == "completed"
    queue.put(b=2)
    hold = project.write("hold", "")
    run = queue.run(*steps, wait=False)
    [file] = eventually(lambda: project.client.runs(parent=run.id))
    eventually(lambda: step_of(project.client.status(file.id), "second").status == "completed")
    project.write("out/2_b.csv", "taken")
    hold.unlink()
    assert "has committed, and cannot be finished yet" in project.client.status(run.id, wait=True).error
    assert "2_first.csv" in queue.names("out")
    for path in (project.folder / "out").iterdir():  # The published ones are fetched, and must not come again.
        path.unlink()
    queue.put(c=4)
    return steps


def test_an_output_that_is_lost_after_the_commit_is_made_again_from_the_same_state(queue, project):
    run = queue.run(*commit_and_lose(queue, project))
    assert run.status == "completed", run.error
    assert queue.names("out") == ["2_b.csv", "3_c.csv", "3_first.csv"]
    assert (project.read("out/2_b.csv"), project.read("out/3_c.csv")) == ("total\n3\n", "total\n7\n")
    assert queue.names("done") == ["a.csv", "b.csv", "c.csv"]
    assert "It has been made again" in project.log(run)


def test_the_queue_waits_while_a_lost_output_cannot_be_made_again(queue, project):
    steps = commit_and_lose(queue, project)
    queue.put(b=9)
    for _ in range(2):
        assert "b.csv back as it was" in queue.run(*steps).error
    assert (queue.names("out"), queue.names("inbox")) == ([], ["b.csv", "c.csv"])
    queue.put(b=2)
    assert queue.run(*steps).status == "completed"
    assert project.read("out/2_b.csv") == "total\n3\n"


def test_an_output_on_a_drive_that_is_down_does_not_count_as_published(tmp_path):
    staged = Staged("write", str(tmp_path / "billing/1.csv"), str(tmp_path / "billing/.towpath-1.tmp"))
    with pytest.raises(StepError, match="has gone"):
        publish(Publish([staged], repeat=True), replaces=False)


def test_the_archive_may_lie_around_the_inbox_but_not_be_it(queue):
    queue.put(a=1)
    assert "the folder that it collects from" in queue.run(archive="inbox").error
    assert queue.run(archive=".").reason == "Files: 1 committed."


def test_gaps_in_each_senders_numbers(queue, project):
    numbered = {"numbered": r"(?P<series>[a-z]+)(\d+)"}
    queue.put(a998=1, b007=2, a999=3, b010=4)
    log = project.log(queue.run(**numbered))
    assert "2 files are missing between number 007 and b010.csv" in log
    assert log.count("missing") == 1
    queue.put(a001=5, a003=6, b008=7)
    assert "One file is missing between number 001 and a003.csv" in queue.run(**numbered, on_gap="stop").error
    queue.put(a002=8)
    assert "missing" not in project.log(queue.run(**numbered, on_gap="stop"))
    assert queue.names("out")[4:] == ["5_a001.csv", "6_a002.csv", "7_a003.csv", "8_b008.csv"]


def test_a_step_after_a_write_runs_once_the_file_is_published(queue, project):
    project.code("def tell(*, path: str) -> None:\n    os.rename(path, path + '.told')")
    queue.put(a=1, b=2)
    run = queue.run(WRITE, own("tell", settings={"path": WRITE["with"]["path"]}))
    assert queue.names("out") == ["1_a.csv.told", "2_b.csv.told"], run.error


def test_a_preview_takes_the_next_file_and_leaves_it(queue, project):
    queue.put(b=1, a=2)
    sources = project.define([{"uses": "collect", "with": {"path": "inbox/*.csv"}}, DOUBLE, WRITE])
    assert project.client.preview(None, sources=sources).rows == [["1", "2"]]
    assert queue.names("inbox") == ["a.csv", "b.csv"]


COLLECT = {"uses": "collect", "with": {"path": "inbox/*.csv"}}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"uses": "read", "with": {"path": "a.csv"}}, WRITE], "has no such step"),
        ([COLLECT, COLLECT], "collects already"),
        ([COLLECT, {"uses": "output"}], "no caller"),
        ([COLLECT, {"uses": "write", "with": {"path": "inbox/${batch.name}.csv"}}], "would collect this file too"),
        ([COLLECT, WRITE, {"uses": "read", "with": {"path": "out/*.csv"}}, WRITE], "after the file's commit"),
        ([COLLECT, {"uses": "steps.py:total"}], "under its `id`"),
        ([{"uses": "input"}, own("total")], "with `collect`"),
        ([{"uses": "collect", "with": {"path": "a", "archive": "${batch.stem}"}}], "before there is a batch"),
    ],
)
def test_mistakes(project, steps, message):
    project.code(RUNNING_TOTAL)
    with pytest.raises(Invalid, match=message):
        project.run(steps)
