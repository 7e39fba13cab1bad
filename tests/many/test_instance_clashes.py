"""Rows of an instance table that would take each other's files away, or replace each other's rows."""

import pytest

from towpath.errors import Invalid

RESOURCES = [
    {"kind": "resource", "name": "inbox", "interface": "file", "path": "in/${params.site}/*.csv"},
    {"kind": "resource", "name": "ledger", "interface": "duckdb", "path": "ledger.duckdb", "table": "calls"},
]


def apply(server, steps, *sites):
    rows = [{"name": f"row{number}", "params": {"site": site}} for number, site in enumerate(sites)]
    table = {"kind": "instances", "name": "sites", "workflow": "site", "rows": rows, "triggers": [{"change": "inbox"}]}
    server.apply(*RESOURCES, {"name": "site", "params": {"site": {}}, "steps": steps}, table)


@pytest.mark.parametrize("place", [{"resource": "inbox"}, {"path": "in/${params.site}/*.csv"}])
def test_two_rows_do_not_empty_one_folder(server, place):
    archiving = [{"uses": "collect", "with": place | {"archive": "done"}}]
    with pytest.raises(Invalid, match=r"rows\[1\]: It would take away the files .* that the row 'row0' collects"):
        apply(server, archiving, "north", "north")
    apply(server, archiving, "north", "south")
    apply(server, [{"uses": "collect", "with": place}], "north", "north")


def test_two_rows_do_not_replace_one_table(server):
    read = {"uses": "read", "with": {"resource": "inbox"}}
    with pytest.raises(Invalid, match="It would replace the rows of 'ledger'"):
        apply(server, [read, {"uses": "write", "with": {"resource": "ledger", "mode": "replace"}}], "north", "south")
    apply(server, [read, {"uses": "write", "with": {"resource": "ledger"}}], "north", "south")
