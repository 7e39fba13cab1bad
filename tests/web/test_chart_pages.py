from accessibility import serious_findings
from playwright.sync_api import expect


def test_charts_show_on_the_run_and_the_dashboard_but_not_to_viewers(server, visit):
    server.write("sales.csv", "month,profit,cost\n<b>Jan</b>,5,2\nFeb,-3,\nMar,8,4\n")
    charts = [{"id": each, "uses": "chart", "with": {"type": each}} for each in ("bar", "line", "table")]
    server.apply({"name": "sales", "steps": [{"uses": "read", "with": {"path": "sales.csv"}}, *charts]})
    run = server.client.run("sales", wait=True)
    page = visit(f"/runs/{run.id}?tab=charts", "designer")
    expect(page.get_by_role("table", name="table")).to_contain_text("<b>Jan</b>")
    page.get_by_role("link", name="Dashboards").click()
    expect(page.get_by_role("region", name="sales").get_by_role("table", name="bar")).to_contain_text("Feb-3")
    expect(page.locator("figure circle")).to_have_count(5)
    assert serious_findings(page) == []

    viewer = visit(f"/runs/{run.id}?tab=charts", "viewer")
    expect(viewer.get_by_role("tab", name="Graph")).to_be_visible()
    expect(viewer.get_by_role("tab", name="Charts")).to_have_count(0)
    for name in ("Dashboards", "Kibana"):
        expect(viewer.get_by_role("link", name=name)).to_have_count(0)


def test_kibana_is_linked_once_it_has_a_data_view(visit):
    view = {"workflow": "logs", "step": "kibana", "run": "r", "run_at": None, "name": "Errors", "index": "errors"}
    page = visit("/nowhere", "viewer")
    page.route("**/api/v1/kibana", lambda route: route.fulfill(json=[view | {"url": "https://kibana.example.org/x"}]))
    page.reload()
    page.get_by_role("link", name="Kibana").click()
    link = page.get_by_role("main").get_by_role("link", name="Errors")
    expect(link).to_have_attribute("href", "https://kibana.example.org/x")
