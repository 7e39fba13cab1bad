"""Applying entities and schedules to a real node."""

import re
from textwrap import dedent

import pytest
from support import ROOT, Project

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client
from towpath.definitions.yaml_text import dump
from towpath.errors import Conflict, Forbidden, Invalid, NotFound
from towpath.home import Home
from towpath.views.definitions import Source

DATABASE = {"kind": "resource", "name": "db", "interface": "duckdb", "path": "db.duckdb"}
FOLDER = """\
    kind: resource
    name: warehouse
    interface: duckdb
    path: warehouse.duckdb
    ---
    kind: schedule
    name: SRC1
    cron: "0 3 * * *"
    ---
    kind: entity
    name: PUB
    database: warehouse
    loads:
      - name: PUB
        from: [DW1, DW2]
        schedule: SRC1
        sql: select * from DW1 union all select * from DW2
    ---
    kind: entity
    name: DW1
    database: warehouse
    loads: [{sql: select 1 as id, schedule: SRC1}]
    ---
    kind: entity
    name: DW2
    database: warehouse
    loads: [{sql: select id + 1 as id from dw1}]
    ---
    kind: entity
    name: forgotten
    database: warehouse
    loads: [{sql: select * from legacy.accounts}]
    """


def entity(name, sql="select 1 as id", database="db", schema=None, **load):
    place = {"database": database} | ({"schema": schema} if schema else {})
    return {"kind": "entity", "name": name, **place, "loads": [{"sql": sql, **load}]}


def schedule(name, **keys):
    return {"kind": "schedule", "name": name, **keys}


class Node(Project):
    def apply(self, *documents, **options):
        return self.client.apply(self.define(dump(list(documents))), **options)

    def generated(self, *documents, **options):
        changes = self.apply(*documents, **options)
        return {each.name: each.action for each in changes if each.generated_from and each.action != "none"}

    def steps(self, workflow):
        return {step["id"]: step["after"] for step in self.client.get("workflow", workflow)["steps"]}


@pytest.fixture
def node(tmp_path):
    """With a store of its own, since all entities of a node are generated together."""
    home = Home(tmp_path / ".towpath")
    home.create()
    with Client(transport=EmbeddedTransport(home)) as client:
        node = Node(tmp_path, client)
        node.apply(DATABASE)
        yield node


def test_a_folder_is_checked_applied_run_and_exported(project):
    project.write("dw/all.yaml", dedent(FOLDER))
    checked = project.cli("check", "dw")
    assert checked.stdout.endswith(
        "workflow SRC1 is valid and new, generated from schedule SRC1\n"
        "  DW1: selects this schedule\n  DW2: reads DW1\n  PUB: selects this schedule\n"
    )
    assert "Nothing runs the load 'forgotten'" in checked.stderr
    assert "no entity: legacy.accounts" in checked.stderr
    assert "workflow SRC1 created (version 1)" in project.cli("apply", "dw").stdout
    run = project.json("run", "SRC1")
    assert [(step["id"], step["attributes"]["rows"]) for step in run["steps"]] == [("DW1", 1), ("DW2", 1), ("PUB", 2)]
    assert "workflow SRC1 is unchanged (version 1)" in project.cli("apply", "dw").stdout
    project.cli("export", "--to", "copy")
    assert not list(project.folder.glob("copy/*.workflow.yaml"))
    shown = project.cli("lineage", "DW2").stdout
    assert shown.startswith("The load DW2 is in SRC1, where it reads DW1.")
    assert ["downstream", "1", "entity", "PUB"] in [line.split() for line in shown.splitlines()]


def test_the_example_in_the_docs_runs_from_its_file(node):
    node.write("orders.csv", "id,day\n1,mon\n2,mon\n3,tue\n")
    run = node.run(re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/entities.md").read_text(), re.DOTALL)[0])
    assert [(step.id, step.attributes["rows"]) for step in run.steps] == [("orders", 3), ("orders_by_day", 2)]
    assert node.client.definitions("entity") == []


def test_changes_regenerate_only_what_they_touch(node):
    first = [schedule("one"), schedule("two"), entity("a", schedule="one"), entity("b", schedule="two")]
    assert node.generated(*first, entity("c", "from a")) == {"one": "create", "two": "create"}
    moved = [entity("c", "from b"), entity("a", schedule="two")]
    assert node.generated(*moved, dry_run=True) == {"one": "delete", "two": "update"}
    assert node.steps("one") == {"a": [], "c": ["a"]}
    assert node.generated(entity("c", "from a, b")) == {"one": "update", "two": "update"}
    assert node.generated(entity("aa"), entity("d", "from b")) == {"two": "update"}
    node.client.rollback("entity", "c", 1)
    assert node.steps("two") == {"b": [], "d": ["b"]}
    node.client.delete("entity", "c")
    assert node.steps("one") == {"a": []}
    assert [each.version for each in node.client.history("workflow", "one")] == [4, 3, 2, 1]
    node.client.delete("entity", "a")
    with pytest.raises(NotFound):
        node.steps("one")
    node.client.delete("schedule", "one")


def test_a_table_that_gets_an_entity_is_waited_for_and_protected(node):
    node.apply(schedule("s"), entity("report", "select * from Raw.Orders", schedule="s"))
    node.apply(entity("orders", schema="raw", schedule="s"))
    assert node.steps("s") == {"orders": [], "report": ["orders"]}
    for kind, name in (("entity", "orders"), ("schedule", "s"), ("resource", "db")):
        with pytest.raises(Conflict, match="entity report"):
            node.client.delete(kind, name)
    with pytest.raises(Conflict, match="There is no schedule 's'"):
        node.client.delete("schedule", "s", force=True)
    assert node.client.get("schedule", "s")["version"] == 1


def test_names_in_sql_follow_the_database_and_its_schema(node):
    other = DATABASE | {"name": "other", "path": "other.duckdb"}
    same = DATABASE | {"name": "same", "schema": "mart"}
    node.apply(
        *(other, same, schedule("s"), entity("orders", schedule="s")),
        entity("mart_orders", "from db.orders", schema="mart") | {"table": "orders"},
        entity("in_mart", "select * from orders where id > (select max(id) from in_mart)", database="same"),
        entity("elsewhere", "from orders", database="other"),
    )
    assert node.steps("s") == {"orders": [], "mart_orders": ["orders"], "in_mart": ["mart_orders"]}
    assert node.generated(same | {"schema": "main"}) == {"s": "update"}
    assert node.steps("s")["in_mart"] == ["orders"]


def test_the_loads_of_one_table_know_of_each_other(node):
    rising = entity("t", schedule="s", mode="append", incremental="id")
    node.apply(schedule("s"), schedule("other"), rising)
    assert node.client.get("workflow", "s")["steps"][0]["with"]["loads"][0]["only_load"] is True
    rising["loads"].insert(0, {"name": "first", "sql": "select 0 as id", "mode": "replace", "schedule": "other"})
    assert node.apply(rising)[0].note == "The workflow 'other' replaces its rows without running the load 't'."
    assert "only_load" not in node.client.get("workflow", "s")["steps"][0]["with"]["loads"][0]


def test_a_schedule_hands_on_its_triggers_and_limits(node):
    keys = {"suspend": [{"until": "2020-01-01T00:00"}], "pool": "two", "params": {"day": {"default": "x"}}}
    triggers = [{"after": "first"}, {"webhook": "go"}]
    second = schedule("second", cron="0 3 * * *", timezone="Europe/Brussels", triggers=triggers, retries=2, **keys)
    node.apply({"kind": "pool", "name": "two", "slots": 2}, schedule("first"), second)
    with pytest.raises(Invalid, match=r"triggers\[0\]\.after: There is no workflow 'first'"):
        node.apply(entity("b", schedule="second"))
    node.apply(entity("a", schedule="first"), entity("b", schedule="second"))
    workflow = node.client.get("workflow", "second")
    assert workflow["triggers"] == [*triggers, {"cron": "0 3 * * *", "timezone": "Europe/Brussels"}]
    assert {key: workflow[key] for key in keys} == keys
    assert workflow["steps"][0]["retries"] == 2
    with pytest.raises(Conflict, match="remove the workflow 'first', which is in use by: workflow second"):
        node.apply(entity("a", schedule="first", disabled=True))
    assert node.client.get("entity", "a")["version"] == 1


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("from: [DW1, DW2]", "from: [DW1, DW22]", ":15: loads[0].from[1]: There is no entity 'DW22'. Did you mean"),
        ("from: [DW1", "form: [DW1", ":15: loads[0].form: There is no key 'form'. Did you mean 'from'?"),
        ("    schedule: SRC1\n", "    schedule: SCR1\n", ":16: loads[0].schedule: There is no schedule 'SCR1'."),
        ("from dw1", "from forgoten", ":27: loads[0].sql: No entity is the table 'forgoten'. Did you mean 'forgotten'"),
        ("from dw1", "from dw1 where", ":27: loads[0].sql: This SQL cannot be read"),
        ("from dw1", "from pub", ":15: loads[0].from: These entities form a cycle: PUB → DW2 → PUB."),
        ("from DW2", "from DW2 where x = ${params.x}", ":17: loads[0].sql: "),
        ("0 3 * * *", "0 33 * * *", ":8: cron: "),
        ("name: forgotten", "name: dw1", "is the same table"),
        ("- name: PUB", "- name: DW1", ":14: loads[0].name: The entity 'DW1' has a load 'DW1' already."),
        ("PUB\ndatabase: warehouse", "PUB\ndatabase: wharehouse", ":12: database: There is no resource 'wharehouse'."),
        ("interface: duckdb", "interface: file", ":12: database: 'warehouse' has the interface `file`."),
        ("---\n", "---\n{kind: schedule, name: idle, cron: never}\n---\n", ":6: cron: "),
        ("---\n", "---\n{kind: workflow, name: SRC1, steps: [{uses: input}]}\n---\n", "rename one of the two"),
    ],
)
def test_a_mistake_is_named_where_it_was_made_and_nothing_is_stored(node, old, new, expected):
    with pytest.raises(Invalid) as refused:
        node.client.apply(node.define(dedent(FOLDER).replace(old, new, 1)))
    assert expected in str(refused.value)
    assert node.client.definitions("entity") == []
    assert not any(each.generated_from for each in node.client.definitions("workflow"))


def test_a_generated_workflow_is_read_only_and_takes_no_name_that_is_used(node):
    own = {"kind": "workflow", "name": "own", "steps": [{"uses": "input"}]}
    node.apply(own, schedule("own"), schedule("s"), entity("a", schedule="s"))
    with pytest.raises(Invalid, match="Another is stored"):
        node.apply(entity("b", schedule="own"))
    for attempt in (
        lambda: node.apply(own | {"name": "s"}),
        lambda: node.client.rollback("workflow", "s", 1),
        lambda: node.client.delete("workflow", "s", force=True),
    ):
        with pytest.raises(Conflict, match=r"read-only\. Change the schedule 's', or the entities"):
            attempt()
    with pytest.raises(Invalid, match="generated_from"):
        node.apply(own | {"generated_from": "schedule/s"})


def test_a_designer_gains_nothing_by_generating(server):
    vault = DATABASE | {"name": "vault", "path": "vault.duckdb", "allow": []}
    server.apply(DATABASE, vault, schedule("closed"), entity("pay", database="vault", schedule="closed"))
    with server.as_role("designer") as designer, server.as_role("operator") as operator:

        def put(document):
            return server.request(
                "PUT", f"/definitions/{document['kind']}/{document['name']}", "designer", json=document
            )

        assert put(schedule("open")).is_success
        assert put(entity("mine", schedule="open")).is_success
        assert designer.history("workflow", "open")[0].author == "designer"
        for refused in (
            entity("copy", "from pay", database="vault"),
            entity("rider", **{"from": ["pay"]}),
            schedule("closed", cron="0 3 * * *"),
        ):
            assert put(refused).status_code == 403
        # Nor does an admin's change join a designer's SQL to what that designer may not use.
        with pytest.raises(Forbidden, match="does not list designer"):
            server.apply(entity("pay", database="vault", schedule="open"))
        with pytest.raises(Forbidden):
            operator.delete("entity", "mine")


def test_every_designer_of_a_workflow_must_still_be_allowed_when_it_runs(server):
    shared = DATABASE | {"name": "shared", "path": "shared.duckdb", "allow": ["ann", "zoe"]}
    server.apply(shared, schedule("both"))
    for name in ("ann", "zoe"):
        with Client(server.url, server.client.create_token(name, "designer")) as designer:
            designer.apply([Source(text=dump([entity(name, database="shared", schedule="both")]))])
    assert server.client.history("workflow", "both")[0].author == "ann, zoe"
    server.apply(shared | {"allow": ["ann"]})
    with pytest.raises(Forbidden, match="does not list zoe"):
        server.client.run("both")


def test_a_real_table_may_be_a_letter_away_from_an_entity(node):
    reader = entity("report", "select * from order_", schedule="s")
    with pytest.raises(Invalid, match="define an entity without loads"):
        node.apply(schedule("s"), entity("orders"), reader)
    node.apply(schedule("s"), entity("orders"), reader, {"kind": "entity", "name": "order_", "database": "db"})
    assert node.steps("s") == {"report": []}


def test_only_an_admin_writes_sql_for_postgres_but_a_designer_may_schedule_it(server):
    def apply(client, document):
        return client.apply([Source(text=dump([document]))])

    postgres = {"kind": "resource", "name": "pg", "interface": "postgres", "host": "localhost", "database": "dw"}
    server.apply(postgres | {"user": "loader"}, schedule("pg"))
    admins = entity("accounts", database="pg", schedule="pg")
    apply(server.client, admins)
    with server.as_role("designer") as designer:
        assert {each.action for each in apply(designer, admins)} == {"none"}
        assert [each.action for each in apply(designer, schedule("pg", retries=1))] == ["update", "update"]
        with pytest.raises(Invalid, match="Only an admin may write SQL"):
            apply(designer, entity("unscheduled", database="pg"))
        forged = designer.get("workflow", "pg") | {"name": "forged"}
        del forged["version"]
        with pytest.raises(Invalid, match="generated_from"):
            designer.run(None, sources=[Source(text=dump([forged]))])


def test_an_encrypted_entity_shows_in_neither_its_workflow_nor_the_lineage(project):
    project.write(
        "dw.yaml", dump([DATABASE, schedule("s"), entity("a", schedule="s"), entity("b", "select 4711 from a")])
    )
    project.cli("apply", "dw.yaml")
    project.cli("encrypt", "entity", "b", stdin="a long password for this")
    assert "4711" not in project.cli("show", "workflow", "s", status=1).stderr
    nodes = {each["id"]: each for each in project.json("lineage")}
    assert (nodes["entity/b"]["withheld"], nodes["entity/b"]["sources"], nodes["entity/b"]["loads"]) == (True, [], [])
    assert nodes["entity/a"]["loads"] == [{"name": "a", "disabled": False, "workflows": [], "hidden": True}]
