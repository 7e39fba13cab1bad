"""A resource's `allow` also holds for a designer who names its files by their path."""

import pytest


@pytest.fixture(scope="module")
def designer(server):
    for name in ("pay.csv", "hr/2027/staff.csv", "referred/a.csv", "open.csv"):
        server.write(name, "a\n1\n")
    server.write(".towpath/refs.properties", f"folder = {server.folder / 'referred'}\n")
    (server.folder / "link.csv").symlink_to("pay.csv")
    paths = ["pay.csv", "hr/${params.year}/*.csv", "${refs.folder}/*.csv", "${refs.unset}"]
    closed = {"kind": "resource", "interface": "file", "allow": ["designer"]}
    server.apply(*(closed | {"name": f"closed{number}", "path": path} for number, path in enumerate(paths)))
    return server.as_role("designer")


def error_of(server, client, *steps):
    server.apply({"name": "trying", "steps": [{"uses": uses, "with": own} for uses, own in steps]}, client=client)
    return client.run("trying", wait=True).error


@pytest.mark.parametrize("path", ["pay.csv", "p*.csv", "link.csv", "hr/2027/staff.csv", "referred/a.csv"])
def test_its_files_are_not_read_by_path(server, designer, path):
    assert "belongs to a resource with an `allow`" in error_of(server, designer, ("read", {"path": path}))


def test_nor_collected_or_replaced(server, designer):
    assert "`allow`" in error_of(server, designer, ("collect", {"path": "p*.csv", "settle": "1ms"}))
    assert "`allow`" in error_of(server, designer, ("read", {"path": "open.csv"}), ("write", {"path": "pay.csv"}))


def test_the_resource_other_files_and_admins_are_not_held_up(server, designer):
    assert not error_of(server, designer, ("read", {"resource": "closed0"}), ("write", {"path": "copy.csv"}))
    assert not error_of(server, designer, ("read", {"path": "open.csv"}))
    assert not error_of(server, server.client, ("read", {"path": "pay.csv"}))
