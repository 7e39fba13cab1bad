from support import eventually, own, statuses, step_of

from towpath.engine import pace

READ = {"uses": "read", "with": {"path": "in.csv"}}
WRITE = {"uses": "write", "with": {"path": "out.csv"}}


def test_steps_follow_the_one_above(project):
    project.run([own("mark", name) for name in "abc"])
    assert project.read("marks") == "a\nb\nc\n"


def test_branches_run_side_by_side_beyond_the_number_of_cores(project):
    steps = [own("meet", f"m{n}", {"parties": 12}, after=[], timeout="30s") for n in range(12)]
    assert project.run(steps).status == "completed"


def test_a_failure_blocks_what_follows_and_spares_the_rest(project):
    run = project.run([own("fail"), own("mark", "a"), own("mark", "b"), own("mark", "free", after=[])])
    assert statuses(run) == {"fail": "failed", "a": "skipped", "b": "skipped", "free": "completed"}
    assert step_of(run, "b").reason == "It follows 'fail', which failed."
    assert run.error.startswith("Step 'fail' failed. ValueError in steps.py, line ")


def test_handlers_run_and_never_hide_the_failure(project):
    handlers = [own("mark", "alert", when="failure"), own("mark", "tidy", when="always"), own("mark", "later")]
    run = project.run([own("fail"), own("mark", "a"), *handlers])
    assert (run.status, project.read("marks")) == ("failed", "alert\ntidy\n")


def test_without_a_failure_only_always_runs(project):
    run = project.run([own("mark", "alert", when="failure"), own("mark", "tidy", when="always"), own("mark", "later")])
    assert (run.status, project.read("marks")) == ("completed", "tidy\nlater\n")


def test_a_handler_can_look_up_the_error_and_publish(project):
    project.write("in.csv", "a\n1\n")
    report = {"uses": "derive", "with": {"columns": {"error": "${run.error}"}}}
    run = project.run([own("fail"), READ | {"when": "failure"}, report, WRITE])
    assert run.status == "failed"
    assert "Step 'fail' failed" in project.read("out.csv")


def test_rows_never_bypass_a_skipped_step(project):
    project.write("in.csv", "a\n1\n")
    hide = {"uses": "pseudonymise", "with": {"columns": ["a"]}, "when": ":hide"}
    params = {"hide": {"type": "boolean", "default": False}}
    for extra in ({}, {"retries": 1}):
        run = project.run({"params": params, "steps": [READ, hide | extra, WRITE, own("mark")]})
        assert list(statuses(run).values()) == ["completed", "skipped", "skipped", "completed"]
        assert not (project.folder / "out.csv").exists()


def test_when_can_look_at_an_earlier_count(project):
    project.write("in.csv", "a\n1\n2\n")
    conditions = {"few": "${steps.read.rows_out} < 2", "many": "${steps.read.rows_out} >= 2"}
    project.run([READ, *(own("mark", name, when=condition) for name, condition in conditions.items())])
    assert project.read("marks") == "many\n"


def test_a_pool_limits_steps_and_says_so(project):
    steps = "".join("  - {uses: 'steps.py:alone', after: [], pool: one}\n" for _ in range(4))
    holder = "  - {uses: 'steps.py:meet', with: {parties: 2}, pool: one}\n"
    text = f"kind: workflow\nname: test\nsteps:\n{holder}{steps}---\nkind: pool\nname: one\nslots: 1"
    run = project.run(text, wait=False)
    reasons = set()
    for update in project.client.follow(run.id):
        reasons |= {step.reason for step in update.run.steps}
        if update.run.steps[0].status == "running":
            project.write("arrived-test", "")
    assert "All 1 slots of the pool 'one' are taken." in reasons
    assert project.client.status(run.id).status == "completed"


def test_the_slowest_path_leads_through_the_step_that_was_waited_for(project):
    steps = [own("alone", "slow"), own("alone", "slower"), own("mark", "quick", after=[])]
    run = project.run([*steps, own("mark", "end", after=["slower", "quick"])])
    ends = {step.id: step.finished_at for step in run.steps}
    assert run.slowest_path == (["slow", "slower", "end"] if ends["slower"] > ends["quick"] else ["quick", "end"])


def test_a_step_that_takes_far_longer_than_usual_gets_a_warning(project, monkeypatch):
    monkeypatch.setattr(pace, "NEVER_SLOW_SECONDS", 0)
    workflow = {"name": "usually_quick", "params": {"n": {"type": "integer"}}}
    workflow["steps"] = [own("meet", settings={"parties": "${params.n}"})]
    assert project.run(workflow, {"n": 1}).steps[0].warning is None
    run = project.run(workflow, {"n": 99}, wait=False)
    assert "usually takes" in eventually(lambda: project.client.status(run.id).steps[0].warning)
    project.client.cancel(run.id)
