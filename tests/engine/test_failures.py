import pytest
from support import eventually, hanging, is_gone, own, paths_in, statuses, step_of

from towpath.errors import Conflict

READ = {"uses": "read", "with": {"path": "in.csv"}}
WRITE = {"uses": "write", "with": {"path": "out.csv"}}


def attempts(project):
    return [line.split() for line in project.read("attempts").splitlines()]


def leftovers(project):
    return paths_in(project.folder, "**/.towpath-*")


def test_retries_back_off_and_keep_their_key(project):
    run = project.run([own("fail", settings={"times": 2}, retries=2, retry_delay="50ms")])
    (first, key), (second, _), (third, last_key) = attempts(project)
    assert (run.status, run.steps[0].attempts, last_key) == ("completed", 3, key)
    assert float(second) - float(first) >= 0.05
    assert float(third) - float(second) >= 0.1


def test_retries_run_out(project):
    assert project.run([own("fail", retries=1, retry_delay="1ms")]).status == "failed"
    assert len(attempts(project)) == 2


def test_a_wait_for_a_retry_shows_its_reason_and_can_be_cancelled(project):
    run = project.run([own("fail", retries=1, retry_delay="1h")], wait=False)
    eventually(lambda: project.client.status(run.id).status == "waiting")
    assert project.client.status(run.id).reason.startswith("Retry 1 of 1")
    assert project.client.cancel(run.id).status == "cancelled"


def test_a_bad_row_is_not_tried_again(project):
    run = project.attempt([{"uses": "filter", "with": {"where": "a > 0"}, "retries": 3}], "a\n1\nx\n")
    assert "Row 3 of in.csv, column 'a'" in run.error
    assert step_of(run, "filter").attempts == 1


def test_a_time_out_ends_the_step_and_its_children(project):
    run = project.run([own("hang", timeout="3s"), own("mark", when="always")])  # Time to start its child.
    assert statuses(run) == {"hang": "failed", "mark": "completed"}
    assert "longer than its `timeout`" in run.error
    eventually(lambda: all(map(is_gone, hanging(project))))


def test_a_run_has_a_time_out_too(project):
    run = project.run({"timeout": "200ms", "steps": [own("hang"), own("mark")]})
    assert (run.status, run.error) == ("failed", "The run took longer than its `timeout` of 0.2 s.")


def test_cancel_ends_processes_and_discards_a_half_written_output(project):
    project.write("in.csv", "n\n" + "\n".join(map(str, range(300_000))))
    project.write("out.csv", "earlier")
    run = project.run([READ, own("hang_midway"), WRITE, own("mark")], wait=False)
    pids = hanging(project)
    assert leftovers(project)
    run = project.client.cancel(run.id)
    assert set(statuses(run).values()) == {run.status} == {"cancelled"}
    eventually(lambda: all(map(is_gone, pids)))
    assert (project.read("out.csv"), leftovers(project)) == ("earlier", [])
    with pytest.raises(Conflict, match="has ended already"):
        project.client.cancel(run.id)


@pytest.mark.parametrize(
    ("how", "message", "tries"), [("exit", "exit status 3", 1), ("SIGSEGV", "signal 11", 1), ("SIGKILL", "memory", 3)]
)
def test_a_crash_fails_its_step_alone(project, how, message, tries):
    run = project.run([own("die", settings={"how": how}), own("mark", after=[])])
    assert statuses(run) == {"die": "failed", "mark": "completed"}
    assert message in run.error
    assert run.steps[0].attempts == tries


def test_a_traceback_stays_in_the_log_and_a_cell_out_of_the_error(project):
    project.code("def look(rows):\n    return {}[rows['a'][0]]")
    run = project.attempt([own("look")], "a\nPLANTED\n")
    assert run.error == "Step 'look' failed. KeyError in steps.py, line 5. The step's log has the traceback."
    assert "return {}[rows['a'][0]]" in project.log(run)


def test_a_later_failure_keeps_every_earlier_output(project):
    project.write("in.csv", "a\nx\n")
    project.write("out.csv", "earlier")
    check = {"uses": "filter", "with": {"where": "a > 0"}, "retries": 1}
    run = project.run([READ, WRITE, {"uses": "write", "with": {"path": "new/b.csv"}}, check])
    assert (run.status, project.read("out.csv"), leftovers(project)) == ("failed", "earlier", [])
    assert not (project.folder / "new").exists()


def test_a_step_after_a_writer_sees_its_file(project):
    project.write("in.csv", "a\n1\n")
    again = [{"uses": "read", "with": {"path": "out.csv"}}, {"uses": "write", "with": {"path": "copy.json"}}]
    assert project.run([READ, WRITE, *again]).status == "completed"
    assert '"a":"1"' in project.read("copy.json")


def test_a_dry_run_publishes_nothing_and_has_no_effects(project):
    project.write("in.csv", "a\n1\n")
    run = project.run([READ, WRITE, own("mark")], dry_run=True)
    assert statuses(run) == {"read": "completed", "write": "completed", "mark": "skipped"}
    assert step_of(run, "write").rows_in == 1
    assert {path.name for path in project.folder.iterdir()} == {"in.csv", "steps.py", "workflow.yaml"}


def test_retry_goes_on_from_the_failed_step(project):
    project.write("in.csv", "a\n1\n")
    steps = [READ, own("same"), own("fail", settings={"times": 1}), WRITE | {"from": "same", "after": "fail"}]
    failed = project.run(steps)
    (project.folder / "in.csv").unlink()
    run = project.client.retry(failed.id, wait=True)
    assert (run.status, run.retry_of, project.read("marks")) == ("completed", failed.id, "same\n")
    assert [step.reused for step in run.steps] == [True, True, False, False]
    assert project.read("out.csv") == "a\n1\n"
    assert len({key for _, key in attempts(project)}) == 1
    with pytest.raises(Conflict, match="retried already"):
        project.client.retry(failed.id)


def test_retry_repeats_a_write_that_was_never_published(project):
    project.write("in.csv", "a\n1\n")
    failed = project.run([READ, WRITE, own("fail", settings={"times": 1}, after=[])])
    assert project.client.retry(failed.id, wait=True).status == "completed"
    assert project.read("out.csv") == "a\n1\n"


def test_retry_takes_up_a_fix_and_repeats_only_what_changed(project):
    code = "def a() -> None: open('marks', 'a').write('a')\ndef b() -> None: open('marks', 'a').write('{}')\n"
    project.code(code.format("b") + "def c() -> None: 1 / 0")
    failed = project.run(steps := [own("a"), own("b"), own("c")])
    project.code(code.format("B") + "def c() -> None: pass")
    assert project.client.retry(failed.id, project.define(steps), wait=True).status == "completed"
    assert project.read("marks") == "abB"


def test_retry_takes_over_nothing_that_is_out_of_date(project, monkeypatch):
    def define(rate):
        project.code(
            f"RATE = {rate}\ndef scale(rows): return rows.with_columns(rate=RATE)\ndef check() -> None: open('go')"
        )
        hide = {"uses": "pseudonymise", "with": {"columns": ["b"], "key": "${secrets.k}"}}
        return [READ, hide, own("scale"), own("check"), WRITE | {"from": "scale", "after": "check"}]

    def reused(rate):
        last[0] = project.client.retry(last[0].id, project.define(define(rate)), wait=True)
        return [step.id for step in last[0].steps if step.reused]

    monkeypatch.setenv("TOWPATH_SECRET_K", "the first key, which is long enough")
    project.write("in.csv", "a,b\n1,x\n")
    last = [project.run(define(2))]
    assert reused(2) == ["read", "pseudonymise", "scale"]
    assert reused(3) == ["read", "pseudonymise"]
    monkeypatch.setenv("TOWPATH_SECRET_K", "another key, which is long enough")
    assert reused(3) == []
    project.write("in.csv", "a,b\n2,x\n")
    assert reused(3) == []


def test_retry_does_not_apply_a_published_update_twice(project):
    project.write("in.csv", "a\n1\n")
    update = [READ, {"uses": "derive", "with": {"columns": {"a": "a + 1"}}}, WRITE | {"with": {"path": "in.csv"}}]
    failed = project.run([*update, own("fail", settings={"times": 1})])
    assert failed.published == [str(project.folder / "in.csv")]
    assert (project.client.retry(failed.id, wait=True).status, project.read("in.csv")) == ("completed", "a\n2\n")


def test_a_source_of_another_file_publishes_nothing_early(project):
    project.write("in.csv", "a\n1\n")
    assert project.run([READ, WRITE, {"uses": "read", "with": {"path": "absent.csv"}}]).status == "failed"
    assert not (project.folder / "out.csv").exists()


def test_a_dry_run_reads_what_it_would_have_written(project):
    project.write("in.csv", "a\n1\n2\n")
    steps = [READ, WRITE, {"uses": "read", "with": {"path": "out.csv"}}]
    assert project.run(steps, dry_run=True).steps[2].rows_out == 2
    assert project.client.preview(None, sources=project.define(steps)).total == 2
    assert not (project.folder / "out.csv").exists()


def test_handlers_follow_a_time_out_and_a_cancel(project):
    steps = [own("hang"), own("mark", "alert", when="failure"), own("mark", "tidy", when="always")]
    assert project.run({"timeout": "300ms", "steps": steps}).status == "failed"
    (project.folder / "pids").unlink(missing_ok=True)
    run = project.run(steps, wait=False)
    hanging(project)
    assert (project.client.cancel(run.id).status, project.read("marks")) == ("cancelled", "alert\ntidy\ntidy\n")


def test_a_step_that_runs_out_of_memory_fails_alone(project):
    project.code("def greedy() -> None: bytearray(2**60)\ndef modest() -> None: ...")
    run = project.run([own("greedy"), own("modest", after=[])])
    assert (statuses(run), "ran out of memory" in run.error) == ({"greedy": "failed", "modest": "completed"}, True)


def test_a_file_that_grows_while_it_is_read_fails_the_step(project):
    project.code("@service(rowwise=True)\ndef append(rows):\n  print('1', file=open('in.csv', 'a'))\n  return rows")
    assert "changed while it was read" in project.error([own("append")], "n\n" + "1\n" * 2_000_000)
