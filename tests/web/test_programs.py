"""Commands in the Lab, deployments, and services on their way between nodes."""

from accessibility import serious_findings
from lab_page import button, edge, link, node, save, stored
from playwright.sync_api import expect

TOOL = {"kind": "service", "name": "tool", "command": ["true"], "env": {"KEY": "${secrets.key}"}}


def resource(name):
    return {"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"}


def test_resources_are_bound_to_commands(server, visit):
    server.client.set_secret("key", "never shown")
    steps = [
        {"id": "first", "uses": "tool", "with": {"outputs": ["middle"]}},
        {"id": "second", "uses": "tool", "inputs": ["old"], "after": []},
    ]
    server.apply(TOOL, resource("middle"), resource("old"), {"name": "bound", "steps": steps})
    page = visit("/workflows/bound", "designer")
    expect(edge(page, "output first resource:middle")).to_be_attached()
    link(page, "first", "second")
    expect(page.get_by_role("radio", name="The source's output")).to_be_checked()
    button(page, "Link").click()
    expect(edge(page, "input resource:middle second")).to_be_attached()
    node(page, "second").click()
    expect(page.get_by_role("group", name="Inputs")).to_contain_text("Give one an alias")
    page.get_by_label("Alias of old").fill("archive")
    variables = page.get_by_role("region", name="Environment variables")
    for text in ("ARCHIVE_PATH_INPUT=", "FILE_PATH_INPUT=", "KEY=***"):
        expect(variables).to_contain_text(text)
    assert serious_findings(page) == []
    save(page, 2)
    assert stored(server, "bound")["steps"][1]["inputs"] == [{"resource": "old", "as": "archive"}, "middle"]

    link(page, "resource:old", "first")
    expect(edge(page, "input resource:old first")).to_be_attached()
    node(page, "resource:middle").click()
    button(page, "Delete").click()
    expect(node(page, "resource:middle")).to_have_count(0)
    save(page, 3)
    assert stored(server, "bound")["steps"][0] == {"id": "first", "uses": "tool", "inputs": ["old"]}


def test_a_workflow_is_deployed_watched_and_stopped(server, visit):
    daemon = {"kind": "service", "name": "daemon", "command": ["sleep", "600"], "keep_running": True}
    server.apply(daemon | {"health": {"command": ["true"]}}, {"name": "stack", "steps": [{"uses": "daemon"}]})
    page = visit("/workflows/stack", "operator", dark=True)
    button(page, "Deploy").click()
    button(page, "Deploy it").click()
    page.get_by_role("link", name="Open the run").click()
    expect(page.get_by_text("daemon: healthy, 0 restarts")).to_be_visible()
    server.apply({"name": "stack", "description": "Changed", "steps": [{"uses": "daemon"}]})
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("table", name="Deployed")).to_contain_text("outdated")
    assert serious_findings(page) == []
    page.get_by_role("link", name="Workflows", exact=True).click()
    expect(page.get_by_role("table", name="workflows")).to_contain_text("healthy")
    button(page, "Stop stack").click()
    button(page, "Stop it").click()
    expect(button(page, "Deploy stack")).to_be_visible()
    assert server.client.deployments() == []


def test_a_service_is_defined_exported_and_imported(server, visit):
    page = visit("/services?q=shout")
    button(page, "New service").click()
    button(page, "Save").click()
    button(page, "Actions for shout").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name="Export").click()
    button(page, "Import").click()
    page.locator("input[type=file]").set_input_files(download.value.path())
    page.get_by_role("textbox", name="Name").fill("shout_again")
    button(page, "Show its contents").click()
    expect(page.get_by_role("dialog")).to_contain_text("a-z")
    assert serious_findings(page) == []
    assert server.request("GET", "/definitions/service/shout_again").status_code == 404
    button(page, "Import it").click()
    expect(page.get_by_role("row", name="shout_again")).to_contain_text("Imported from")


def test_a_service_offers_only_the_resources_that_it_can_use(server, visit):
    index = {"kind": "resource", "name": "logs", "interface": "elasticsearch", "index": "logs"}
    index |= {"url": "https://search.example.org", "kibana_url": "https://kibana.example.org"}
    server.apply(index, resource("plain"))
    page = visit("/lab", "designer")
    button(page.get_by_role("region", name="Palette"), "kibana").click()
    page.get_by_role("combobox", name="Add an input").click()
    expect(page.get_by_role("option")).to_have_text(["logs"])
    page.get_by_role("option").click()
    expect(edge(page, "input resource:logs kibana")).to_be_attached()
    expect(page.get_by_role("group", name="Outputs")).to_have_count(0)
