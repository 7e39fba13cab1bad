import pytest

from towpath.errors import NotFound


def test_rows_are_followed_through_resources_workflows_and_entities(server):
    def file(name):
        return {"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"}

    def copy(name, source, target):
        steps = [{"uses": "read", "with": {"resource": source}}, {"uses": "write", "with": {"resource": target}}]
        return {"name": name, "steps": steps}

    def entity(name, **load):
        return {"kind": "entity", "name": name, "database": "db", "loads": [load]}

    database = {"kind": "resource", "name": "db", "interface": "duckdb", "path": "db.duckdb"}
    server.apply(
        *map(file, ("upload", "clean", "report")),
        *(database, database | {"name": "totals_table", "table": "TOTALS"}),
        *(copy("prepare", "upload", "clean"), copy("publish", "totals_table", "report")),
        {"kind": "schedule", "name": "nightly"},
        entity("orders", resource="clean", schedule="nightly"),
        entity("totals", sql="select count(*) from orders"),
        entity("aside", sql="select * from orders", disabled=True),
    )
    with server.as_role("viewer") as viewer:
        found = viewer.relatives("entity", "totals")
        assert [(each.name, each.distance) for each in found.upstream] == [
            *(("orders", 1), ("clean", 2), ("nightly", 2), ("prepare", 3), ("upload", 4))
        ]
        assert [each.name for each in found.downstream] == ["totals_table", "publish", "report"]
        assert [dict(each) for each in found.node.loads[0].workflows] == [
            {"workflow": "nightly", "reason": "reads orders"}
        ]
        nodes = {each.id: each for each in viewer.lineage()}
        assert nodes["workflow/nightly"].generated_from == "schedule/nightly"
        assert nodes["entity/aside"].loads[0].disabled
        with pytest.raises(NotFound, match="Did you mean 'totals'"):
            viewer.relatives("entity", "total")
