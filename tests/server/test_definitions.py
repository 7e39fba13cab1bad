import pytest
from support import own

from towpath.client import read_sources
from towpath.errors import Conflict, Invalid, NotFound, Stale

RESOURCE = {"kind": "resource", "interface": "file", "path": "in.csv"}


def noting(name, text):
    return {"name": name, "steps": [own("note", settings={"text": text, "file": name})]}


def reading(name, resource):
    return {"name": name, "steps": [{"uses": "read", "with": {"resource": resource}}]}


def test_versions_history_diff_and_rollback(server):
    client = server.client
    assert [change.action for text in "aab" for change in server.apply(noting("v", text))] == [
        "create",
        "none",
        "update",
    ]
    assert "-      text: a\n+      text: b\n" in client.diff("workflow", "v", 1, 2)
    assert client.rollback("workflow", "v", 1).version == 3
    assert next((v.version, v.author, v.message) for v in client.history("workflow", "v")) == (
        3,
        "admin",
        "Rolled back to version 1",
    )
    assert (client.run("v", wait=True).version, server.read("v")) == (3, "a\n")
    assert client.get("workflow", "v", 2)["steps"][0]["with"]["text"] == "b"


def test_the_text_is_kept_with_each_version(server):
    first = "# Why.\nkind: pool\nname: noted\nslots: 1  # for now\n"
    second = first.replace("Why", "Because")
    for text in (first, first, second):
        server.write("pools.yaml", f"{text}---\n# Another.\n{{kind: pool, name: other, slots: 1}}\n")
        server.client.apply(read_sources([server.folder / "pools.yaml"]))
    assert "-# Why.\n+# Because.\n" in server.client.diff("pool", "noted", 1, 2)
    assert server.client.put(server.client.get("pool", "noted") | {"slots": 2})["version"] == 3
    assert server.client.export("pool", "noted")[0].text == second.replace("1", "2")
    server.client.delete("pool", "noted")
    (deleted,) = server.client.deleted("pool")
    assert (deleted.name, deleted.version) == ("noted", 3)
    server.client.rollback("pool", "noted", 1)
    assert (server.cli("show", "pool", "noted").stdout, server.client.deleted("pool")) == (first, [])


def test_text_that_disagrees_with_the_document_is_never_stored(server):
    body = {"document": {"slots": 3}, "text": "kind: alert\nslots: 9  # mine\nmore: 1\n", "version": 0}
    assert server.request("PUT", "/drafts/pool/truth", json=body).status_code == 200
    assert server.client.text("pool", "truth").text == "kind: pool\nname: truth\nslots: 3  # mine\n"


def test_code_is_stored_with_the_version(server):
    service = {"kind": "service", "name": "greet", "python": "greet.py:greet"}
    for word in ("old", "new"):
        server.write("greet.py", f"def greet() -> None: print('{word}')")
        server.apply(service, {"name": "greets", "steps": [{"uses": "greet"}]})
    (server.folder / "greet.py").unlink()
    assert "+def greet() -> None: print('new')" in server.client.diff("service", "greet", 1, 2)
    server.client.rollback("service", "greet", 1)
    run = server.client.run("greets", wait=True)
    assert (server.log(run).splitlines()[0], run.uses) == ("old", {"service/greet": 3})


def test_apply_is_all_or_nothing(server):
    with pytest.raises(Invalid):
        server.apply(noting("sound", "a"), {"name": "unsound", "steps": [{"uses": "nope"}]})
    with pytest.raises(NotFound):
        server.client.get("workflow", "sound")


def test_a_change_may_not_break_what_uses_it(server):
    server.apply(noting("callee", "a"), {"name": "caller", "steps": [{"uses": "workflow", "with": {"name": "callee"}}]})
    with pytest.raises(Invalid, match=r"workflow caller: .* would break it.*'day' is required"):
        server.apply(noting("callee", "a") | {"params": {"day": {"type": "date"}}})


def test_a_stale_save_is_refused_with_a_diff(server):
    path = "/definitions/pool/stale"
    first = server.request("PUT", path, json={"kind": "pool", "name": "stale", "slots": 1})
    mine = server.client.get("pool", "stale")
    based = {"If-Match": first.headers["ETag"]}
    assert server.request("PUT", path, json={"slots": 2}, headers=based).headers["ETag"] == '"2"'
    refusal = server.request("PUT", path, json={"slots": 3}, headers=based)
    assert (refusal.status_code, refusal.headers["Content-Type"]) == (412, "application/problem+json")
    assert "-slots: 1\n+slots: 2" in refusal.json()["detail"]
    assert server.request("DELETE", path, headers=based).status_code == 412
    with pytest.raises(Stale):
        server.client.put(mine | {"slots": 4})


def test_deleting_what_is_in_use(server):
    server.write("in.csv", "a\n1\n")
    watcher = noting("watcher", "") | {"triggers": [{"change": "used"}]}
    server.apply(RESOURCE | {"name": "used"}, reading("reader", "used"), watcher)
    run = server.client.run("reader", wait=True)
    assert {each.name: len(each.used_by) for each in server.client.resource_states()}["used"] == 2
    refusal = server.request("DELETE", "/definitions/resource/used")
    assert refusal.status_code == 409
    assert "workflow reader, workflow watcher" in refusal.json()["detail"]
    server.client.delete("resource", "used", force=True)
    with pytest.raises(Invalid, match="There is no resource 'used'"):
        server.client.run("reader")
    assert server.client.triggers("watcher")[0].note == "The resource 'used' was deleted."
    server.client.delete("workflow", "reader")
    with pytest.raises(NotFound, match="was deleted"):
        server.client.run("reader")
    assert [each.id for each in server.client.runs("reader")] == [run.id]
    assert "Completed" in server.log(run)
    assert [v.deleted for v in server.client.history("workflow", "reader")] == [True, False]


def test_a_run_keeps_its_versions_and_blocks_a_delete(server):
    server.write("first.csv", "a\n1\n")
    service = {"kind": "service", "name": "pinned", "python": "steps.py:note"}
    server.apply(service)
    steps = [own("gate"), {"uses": "read", "with": {"resource": "pinned"}}, {"uses": "pinned"}]
    server.apply(RESOURCE | {"name": "pinned", "path": "first.csv"}, {"name": "pins", "steps": steps})
    run = server.client.run("pins")
    server.reached()
    server.apply(RESOURCE | {"name": "pinned", "path": "absent.csv"}, noting("pins", "edited"))
    server.apply(service | {"python": "steps.py:boom"})
    with pytest.raises(Conflict, match=f"run {run.id}"):
        server.client.delete("workflow", "pins")
    server.write("gate", "")
    run = server.client.status(run.id, wait=True)
    assert (run.status, run.version, run.steps[1].rows_out) == ("completed", 1, 1)


def test_the_command_works_the_same_without_a_server_with_one_and_remotely(own_server):
    server = own_server
    server.write("in.csv", "a,b\n007,2\n")
    steps = [{"uses": "input"}, {"uses": "pseudonymise", "with": {"columns": "b", "key": "${secrets.k}"}}]
    server.define({"name": "w", "steps": [*steps, {"uses": "output"}]})

    def session(env=None):
        server.cli("secret", "set", "k", stdin="a key that is long enough to be one\n", env=env)
        server.cli("apply", "workflow.yaml", env=env)
        server.cli("tasks", env=env)  # Only a server adds them unasked.
        server.cli("run", "w", "--input", "in.csv", "--output", "out.csv", env=env)
        failure = server.cli("run", "nothing", status=1, env=env).stderr
        mistake = server.cli("run", "w", "-i", "in.csv", "-p", "x=1", status=2, env=env).stderr
        streamed = server.cli("run", "workflow.yaml", "-i", "-", stdin="a,b\n007,2\n", env=env).stdout
        assert streamed == server.read("out.csv")
        (server.folder / "out.csv").unlink()
        return streamed, failure, mistake, server.cli("export", env=env).stdout

    alone = session()
    server.up()
    assert session() == alone
    lent = server.cli("run", "w", "-i", "in.csv", env={"TOWPATH_SECRET_K": "another key, from the environment"})
    assert lent.stdout not in ("", alone[0])
    assert (
        session({"TOWPATH_URL": server.url, "TOWPATH_TOKEN": server.token("admin"), "TOWPATH_HOME": "/nonexistent"})
        == alone
    )
    server.cli("export", "--to", "exported")
    assert server.cli("check", "exported").stdout.startswith("workflow w is valid")


def calling(name, other):
    return {"name": name, "steps": [{"uses": "workflow", "with": {"name": other}}]}


def test_a_plan_follows_a_change_to_what_its_sub_workflow_uses(server):
    server.write("before.csv", "n\n1\n")
    server.write("after.csv", "n\n2\n")
    inner = reading("deep-inner", "deep")
    inner["steps"].append({"uses": "write", "with": {"path": "deep.csv"}})
    for path, rows in (("before.csv", "n\n1\n"), ("after.csv", "n\n2\n")):
        server.apply(RESOURCE | {"name": "deep", "path": path}, inner, calling("deep-outer", "deep-inner"))
        assert server.client.run("deep-outer", wait=True).status == "completed"
        assert server.read("deep.csv") == rows


def test_an_unchanged_draft_that_another_breaks_is_shown_with_its_line(server):
    called, caller = noting("needy", "a"), calling("needy-caller", "needy")
    for _ in range(2):
        server.apply(called, caller)
    with pytest.raises(Invalid) as raised:
        server.apply(called | {"params": {"day": {"type": "string"}}}, caller)
    assert [bool(problem.line) for problem in raised.value.problems] == [True]


def test_nesting_is_limited_even_if_each_level_is_saved_alone(server):
    server.apply(noting("level0", "a"))
    for level in range(1, 21):
        server.apply(calling(f"level{level}", f"level{level - 1}"))
    with pytest.raises(Invalid, match="may nest 20 levels"):
        server.apply(calling("level21", "level20"))
