import json

from support import eventually, hanging, is_gone, own, step_of

INPUT, OUTPUT = {"uses": "input"}, {"uses": "output"}
TAG = {
    "params": {"tag": {"default": "-"}},
    "steps": [INPUT, {"uses": "derive", "with": {"columns": {"tag": ":tag"}}}, OUTPUT],
}


def nested(steps, child, **keys):
    documents = [{"name": "parent", "steps": steps} | keys, {"name": "child"} | child]
    return "\n---\n".join(json.dumps({"kind": "workflow"} | each) for each in documents)


def call(**settings):
    return {"uses": "workflow", "with": {"name": "child"} | settings}


def through(project, step, child, data="a\n007\n2\n"):
    project.write("in.csv", data)
    return project.run(nested([INPUT, step, OUTPUT], child), input="in.csv", output="out.csv")


def test_rows_go_in_and_come_back(project):
    run = through(project, call(params={"tag": "x"}), TAG)
    assert project.read("out.csv") == "a,tag\n007,x\n2,x\n"
    assert (step_of(run, "workflow").rows_in, step_of(run, "workflow").rows_out) == (2, 2)
    assert [child.status for child in project.client.runs(parent=run.id)] == ["completed"]


def test_a_bad_row_inside_is_named_by_its_first_source(project):
    child = {"steps": [INPUT, {"uses": "filter", "with": {"where": "a > 0"}}, OUTPUT]}
    assert "Row 3 of in.csv, column 'a'" in through(project, call(), child, "a\n1\nx\n").error


def test_for_each_item_keeps_the_order(project):
    through(project, call(for_each=["x", "y"], params={"tag": "${item}"}), TAG)
    assert project.read("out.csv") == "a,tag\n007,x\n2,x\n007,y\n2,y\n"


def test_for_each_row_keeps_cells_out_of_the_store(project):
    run = through(project, call(for_each="row", params={"tag": "${item.A}"}), TAG)
    assert project.read("out.csv") == "a,tag\n007,007\n2,2\n"
    assert [child.params for child in project.client.runs(parent=run.id)] == [{}, {}]


def test_for_each_file(project):
    project.write("in/b.csv", "a\n2\n")
    project.write("in/a [1].csv", "a\n1\n")
    steps = [call(for_each={"files": "in/*.csv"}, params={"tag": "${item.stem}"}), OUTPUT]
    project.run(nested(steps, TAG), output="out.csv")
    assert project.read("out.csv") == "a,tag\n1,a [1]\n2,b\n"


def test_for_each_with_nothing_to_do_leaves_no_old_output(project):
    project.write("out.csv", "yesterday")
    assert (through(project, call(for_each="row"), TAG, "a\n").status, project.read("out.csv")) == ("completed", "")


def test_rejects_inside_are_the_calling_step_s_too(project):
    child = {"steps": [INPUT, {"uses": "filter", "with": {"where": "a > 0"}, "on_error": "reject"}, OUTPUT]}
    run = through(project, call(), child, "a\n1\nx\n")
    assert (step_of(run, "workflow").rejected, project.rejects(run)[0]["row"]) == (1, {"a": "x"})


def test_calls_cannot_replace_each_other_s_file(project):
    child = {"steps": [INPUT, {"uses": "write", "with": {"path": "all.csv"}}, OUTPUT]}
    assert "Another run of this `for_each` writes" in through(project, call(for_each=[1, 2]), child).error


def test_a_cell_that_names_a_file_stays_out_of_the_error(project):
    child = {"params": {"who": {}}, "steps": [{"uses": "read", "with": {"path": "${params.who}.csv"}}, OUTPUT]}
    run = through(project, call(for_each="row", params={"who": "${item.a}"}), child, "a\nPLANTED\n")
    assert "There is no file" in run.error
    assert "PLANTED" not in run.error


def test_nesting_works_in_a_pool_of_one(project):
    project.client.apply(project.define("kind: pool\nname: one\nslots: 1", "pool.yaml"))
    text = nested([call(for_each=[1, 2, 3])], {"pool": "one", "steps": [own("alone")]}, pool="one", timeout="30s")
    assert project.run(text).status == "completed"


def test_retry_repeats_only_the_calls_that_failed(project):
    child = {"steps": [own("mark"), own("fail", settings={"times": 1})]}
    failed = project.run(nested([call(for_each=[1, 2, 3], parallel=1)], child))
    assert "1 of 3 runs did not complete" in failed.error
    assert project.client.retry(failed.id, wait=True).status == "completed"
    assert (project.read("marks").count("\n"), project.read("attempts").count("\n")) == (3, 4)


def test_cancel_reaches_sub_workflows(project):
    run = project.run(nested([call()], {"steps": [own("hang")]}), wait=False)
    pids = hanging(project)
    assert project.client.status(run.id).reason == "It waits for 1 run of 'child'."
    assert project.client.cancel(run.id).status == "cancelled"
    assert [child.status for child in project.client.runs(parent=run.id)] == ["cancelled"]
    eventually(lambda: all(map(is_gone, pids)))


def test_a_dry_run_reaches_sub_workflows(project):
    project.write("in.csv", "a\n1\n")
    child = {"steps": [{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "write", "with": {"path": "out.csv"}}]}
    assert project.run(nested([call()], child), dry_run=True).status == "completed"
    assert not (project.folder / "out.csv").exists()
