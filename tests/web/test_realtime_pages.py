"""A real-time workflow in the Lab, and its traffic."""

from accessibility import serious_findings
from deploying import OUTPUT, Endpoint, derive
from lab_page import button, node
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
