"""A real-time workflow in the Lab, and its traffic."""

from accessibility import serious_findings
from deploying import OUTPUT, Endpoint, derive
from lab_page import button, field, node, save, stored
from playwright.sync_api import expect


def test_it_is_previewed_deployed_and_watched(server, visit):
    endpoint = Endpoint(server, "rate")
    endpoint.apply([derive(charge="seconds * 2"), OUTPUT], example={"seconds": 21})
    page = visit("/workflows/rate", "designer")
    node(page, "derive").click()
    button(page, "Preview rows").click()
    expect(page.get_by_role("region", name="Preview").get_by_role("cell", name="42")).to_be_visible()
    button(page, "Deploy").click()
    expect(page.get_by_role("dialog")).not_to_contain_text("File for")
    button(page, "Deploy it").click()
    page.get_by_role("link", name="Open the run").click()
    expect(page.get_by_text("listen: healthy, 0 restarts")).to_be_visible()
    endpoint.post_together([{"seconds": 1}, {"seconds": 2}, {"seconds": "many"}])
    expect(page.get_by_text("200: 2 · 422: 1")).to_be_visible()
    row = page.get_by_role("table", name="Traffic by step").get_by_role("row", name="derive")
    expect(row.get_by_role("cell").last).to_have_text("1")
    assert serious_findings(page) == []
    page.get_by_role("link", name="Overview").click()
    expect(page.get_by_role("table", name="Deployed")).to_contain_text(f"127.0.0.1:{endpoint.port}")


def test_it_is_drawn_and_then_deployed_and_stopped_with_its_group(server, visit):
    endpoint = Endpoint(server, "drawn")
    page = visit("/lab", "designer")
    page.get_by_role("textbox", name="Name").fill("drawn")
    palette = page.get_by_role("region", name="Palette")
    button(palette, "listen").click()
    field(page, "port").fill(str(endpoint.port))
    field(page, "token").fill("${secrets.token}")
    button(palette, "output").click()
    save(page, 1)
    assert stored(server, "drawn")["mode"] == "realtime"
    page.reload()
    expect(page.get_by_label("Mode")).to_have_value("realtime")

    server.apply({"kind": "group", "name": "front", "members": ["drawn"]})
    page.goto("/groups/front")
    button(page, "Run front").click()
    button(page, "Start run").click()
    expect(page.get_by_text("completed").first).to_be_visible()
    assert endpoint.post({"n": 1}) == (200, {"n": 1})
    page.goto("/groups/front")
    page.get_by_role("button", name="Actions for front").click()
    page.get_by_role("menuitem", name="Stop").click()
    button(page, "Stop it").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert server.client.deployments("drawn") == []
