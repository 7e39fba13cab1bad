"""A marker is planted in definitions of many kinds. Once they are encrypted, nothing may show it."""

import itertools
import re

import pytest
from serving import Server
from support import contents_in, eventually

from towpath.client import Client
from towpath.definitions.kinds import KINDS
from towpath.errors import Invalid, Locked
from towpath.node.operation import all_operations
from towpath.views.definitions import Source

MARKER = "zqxmarker"
STEP = "zqxstep"
"""A step's id is withheld from callers, but stays readable in the home."""
PASSWORD = "correct horse battery"
READS_WAGES = "select * from wages"

DEFINITIONS = f"""
kind: resource
name: ledger
description: {MARKER}
interface: file
path: {MARKER}.csv
---
kind: service
name: scoring
description: {MARKER}
python: steps.py:score
---
kind: workflow
name: payroll  # {MARKER}
description: {MARKER} FIRST
params:
  rate: {{type: string, default: {MARKER}, description: {MARKER}}}
triggers: [{{event: {MARKER}}}]
steps:
  - {{uses: workflow, id: call, with: {{name: helper, params: {{text: "${{params.rate}}"}}}}}}
  - {{uses: read, id: {STEP}, with: {{resource: ledger}}, after: call}}
  - {{uses: "steps.py:fail"}}
---
kind: workflow
name: helper
params:
  text: {{type: string}}
steps: [{{uses: read, with: {{path: open.csv}}}}]
---
kind: workflow
name: plain
steps:
  - {{uses: read, with: {{resource: ledger}}}}
  - {{uses: cast, with: {{columns: {{id: integer}}}}, on_error: reject}}
  - {{uses: scoring}}
  - {{uses: output}}
---
kind: workflow
name: gated
steps:
  - {{uses: read, with: {{path: open.csv}}}}
  - {{uses: approve, id: {STEP}, with: {{message: {MARKER}}}}}
---
kind: workflow
name: cleanup
params:
  error: {{type: string, default: ""}}
triggers: [{{event: run.failed}}]
steps: [{{uses: read, with: {{path: open.csv}}}}]
---
kind: alert
name: pager
description: {MARKER}
on: failed
webhook: ${{secrets.{MARKER}}}
---
kind: alert
name: everyone
on: failed
webhook: ${{secrets.unset}}
---
kind: template
name: starter
workflow: {{steps: [{{uses: {MARKER}}}]}}
---
kind: pool
name: few
description: {MARKER}
slots: 2
---
kind: offering
name: extract
description: {MARKER}
resource: ledger
columns: [id]
---
kind: resource
name: warehouse
interface: duckdb
path: warehouse.duckdb
---
kind: entity
name: wages
database: warehouse
loads: [{{sql: "select '{MARKER}' as id", schedule: nightly}}]
---
kind: schedule
name: nightly
---
kind: instances
name: branches
workflow: helper
rows: [{{name: north, params: {{text: {MARKER}}}}}]
---
kind: group
name: monthly
description: {MARKER}
members: [{{name: helper, params: {{text: {MARKER}}}}}, {{name: picky, params: {{text: {MARKER}}}}}]
---
kind: workflow
name: picky
params:
  text: {{type: string}}
steps:
  - {{uses: read, with: {{path: open.csv}}}}
  - {{uses: cast, with: {{columns: {{id: date}}}}, on_error: reject}}
  - {{uses: write, with: {{path: "picked-${{run.id}}.csv"}}}}
---
kind: workflow
name: collecting
steps:
  - {{uses: collect, with: {{path: {MARKER}/*.csv}}}}
  - {{uses: "steps.py:fail"}}
"""
CODE = f"""
def score(rows: pl.DataFrame, *, weight: str = "{MARKER}") -> pl.DataFrame:
    "{MARKER}"
    print(weight)
    return rows

def fail(rows: pl.DataFrame) -> pl.DataFrame:
    print("{MARKER} printed")
    raise StepError("{MARKER} failed")
"""
ENCRYPTED = [
    *[("resource", "ledger"), ("service", "scoring"), ("workflow", "payroll"), ("workflow", "gated")],
    *[("alert", "pager"), ("template", "starter"), ("pool", "few"), ("offering", "extract"), ("entity", "wages")],
    *[("instances", "branches"), ("group", "monthly"), ("workflow", "collecting")],
]
NAMES = [*re.findall(r"^name: (\w+)", DEFINITIONS, re.MULTILINE), "branches-north"]


def run_everything(client):
    names = ("payroll", "plain", "nightly", "branches", "monthly", "collecting", "gated")
    runs = [client.run(name, wait=name != "gated") for name in names]
    eventually(lambda: client.status(runs[-1].id).status == "waiting")
    return runs


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("secrecy"))
    server.code(CODE)
    server.write(f"{MARKER}.csv", "id\n1\nx\n")
    server.write("open.csv", "id\n1\n")
    server.write(f"{MARKER}/a.csv", "id\n1\n")
    try:
        client = server.up().client
        client.set_identity("acme", server.url)
        client.apply(server.define(DEFINITIONS))
        client.apply(server.define(DEFINITIONS.replace("FIRST", "SECOND")), f"About {MARKER}")
        client.pause("cleanup")  # What another workflow was told before the encryption, it keeps.
        run_everything(client)
        client.preview("plain")
        server.shown_before = leaks(server)
        for kind, name in ENCRYPTED:
            client.encrypt(kind, name, PASSWORD)
        server.write("server.log", "")
        client.apply(server.define(DEFINITIONS.replace("FIRST", "THIRD")), f"More about {MARKER}")
        server.unlocked, server.client = client, Client(server.url, server.token("admin"))
        client.resume("cleanup")
        server.runs = run_everything(server.client)
        server.ended("cleanup")
        yield server
    finally:
        server.close()


def leaks(server):
    """The GET routes that show the marker to an admin, for any definition or run. None may break."""
    runs = [run.id for name in NAMES for run in server.client.runs(name)]
    stored = [(kind, each.name) for kind in KINDS for each in server.client.definitions(kind) if each.version]
    values = {"id": runs, "name": NAMES, "kind": list(KINDS), "step": ["output"]}
    found = set()
    for route in (each.route.removeprefix("GET ") for each in all_operations() if each.route.startswith("GET ")):
        keys = re.findall(r"{(\w+)}", route)
        choices = stored if keys == ["kind", "name"] else itertools.product(*(values.get(key, NAMES) for key in keys))
        for choice in choices:
            path = route.format(**dict(zip(keys, choice, strict=True)))
            query = {"old": 1, "new": 2, "skip_locked": True}
            with server.http.stream("GET", path, params=query, headers=admin(server)) as response:
                endless = "event-stream" in response.headers.get("content-type", "")
                text = next(each for each in response.iter_lines() if "data:" in each) if endless else response.read()
            assert response.status_code < 500, path
            assert keys or response.status_code != 423, f"One encrypted definition must not close {path} to all."
            if MARKER in str(text) or STEP in str(text):
                found.add(route)
    return found


def admin(server):
    return {"Authorization": f"Bearer {server.token('admin')}"}


def test_no_route_shows_the_marker(server):
    assert server.shown_before >= {"/export", "/runs", "/runs/{id}/logs", "/services", "/approvals", "/deliveries"}
    assert leaks(server) == set()
    assert [(each.name, each.size) for each in server.client.groups()] == [("branches", 1), ("monthly", 2)]
    assert server.request("GET", "/errors").json() == []
    assert server.request("POST", "/errors/search", json={}).json()["total"] == 0
    assert MARKER not in server.request("GET", server.url + "/metrics").text


def test_no_file_of_the_home_holds_the_marker(server):
    """But for rejected rows, which are data, and name the file that they came from."""
    files = contents_in(server.folder / ".towpath") | contents_in(server.folder, "server.log")
    assert {"store.db", "store.db-wal", "server.log"} <= {path.name for path in files}
    for secret in (MARKER, PASSWORD):
        assert [path for path in files if secret.encode() in files[path] and "rejects" not in path.parts] == []


def test_they_run_without_the_password_and_show_their_details_with_it(server):
    payroll, plain, nightly, *_ = server.runs
    assert [run.status for run in (payroll, plain, nightly)] == ["failed", "completed", "completed"]
    assert (payroll.steps, payroll.params, payroll.error) == ([], {}, "The details are encrypted.")
    assert plain.locked == ["resource/ledger", "service/scoring"]
    assert nightly.locked == ["entity/wages"]
    for run in server.unlocked.runs("payroll"):
        assert run.params == {"rate": MARKER}
        assert f"{MARKER} failed" in run.error
        assert [line.text for line in server.unlocked.logs(run.id, search="ER PRINTED")] == [f"{MARKER} printed"]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda client: client.apply(sources("workflow", "payroll", "steps: [{uses: input}]"), dry_run=True),
        lambda client: client.apply(sources("workflow", "new", "steps: [{uses: read, with: {resource: ledger}}]")),
        lambda client: client.apply(sources("workflow", "helper", "steps: [{uses: read, with: {path: a.csv}}]")),
        lambda client: client.put({"kind": "pool", "name": "few", "slots": 1, "version": 7}),
        lambda client: client.rollback("workflow", "payroll", 1),
        lambda client: client.delete("pool", "few"),
        lambda client: client.apply(sources("entity", "tax", f"database: warehouse\nloads: [{{sql: {READS_WAGES}}}]")),
        lambda client: client.apply(sources("schedule", "nightly", "retries: 1"), dry_run=True),
        lambda client: client.attributes("payroll"),
        lambda client: client.batches("collecting"),
        lambda client: client.ping("ledger"),
        lambda client: client.decrypt("pool", "few"),
        lambda client: client.encrypt("pool", "few", "a password of my own"),
        lambda client: client.export(),
        lambda client: client.preview("ledger"),
        lambda client: client.preview("plain"),
        lambda client: client.interface("payroll"),
        lambda client: client.run("payroll", {"rat": 1}),
        lambda client: client.retry(client.runs("payroll")[0].id),
    ],
)
def test_an_admin_is_asked_for_the_password(server, attempt):
    with pytest.raises(Locked) as refusal:
        attempt(server.client)
    assert MARKER not in str(refusal.value)


def test_what_leaves_the_encrypted_alone_takes_no_password(server):
    others = [
        *sources("group", "weekly", "members: [cleanup]"),
        *sources("instances", "shops", "workflow: cleanup\ntriggers: []\nrows: [{name: south}]"),
        *sources("schedule", "hourly", ""),
        *sources("entity", "tax", f"database: warehouse\nloads: [{{sql: {READS_WAGES}, schedule: hourly}}]"),
    ]
    changes = server.client.apply(others)
    generated = {each.name for each in changes if each.generated_from}
    assert generated == {"weekly", "shops", "shops-south", "hourly"}
    assert MARKER not in str(changes)
    for kind, rest in {
        "group": "members: [absent]",
        "instances": "workflow: absent",
        "entity": "database: absent",
    }.items():
        with pytest.raises(Invalid, match=r"There is no .* 'absent'"):
            server.client.apply(sources(kind, "mistaken", rest))
    server.client.delete("group", "weekly")


def test_a_replay_is_locked_like_the_run_whose_parameters_it_takes(server):
    replays = server.unlocked.replay_errors(workflow="picky", wait=True)
    assert [run.params for run in replays] == [{"text": MARKER}] * 2
    assert [server.client.status(run.id).locked for run in replays] == [["group/monthly"]] * 2


def sources(kind, name, rest):
    return [Source(text=f"kind: {kind}\nname: {name}\n{rest}")]


@pytest.mark.parametrize("route", ["/drafts/outline", "/drafts/tidy", "/drafts/source"])
def test_the_lab_does_not_lend_a_draft_the_stored_code(server, route):
    document = {"name": "payroll", "steps": [{"uses": "steps.py:fail"}]}
    assert server.request("POST", route, json={"document": document}).status_code == 423


def test_no_command_prints_the_marker(server):
    run = server.runs[0].id
    for command, status in {
        "list workflow": 0,
        f"status {run}": 0,
        f"logs {run}": 1,
        "run plain": 0,
        "show service scoring": 1,
        "export --skip-encrypted": 0,
    }.items():
        printed = server.cli(*command.split(), status=status)
        assert MARKER not in printed.stdout + printed.stderr, command
        assert status == 0 or "needs the password" in printed.stderr
