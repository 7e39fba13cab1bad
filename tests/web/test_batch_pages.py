from accessibility import serious_findings
from playwright.sync_api import expect


def test_a_collection_shows_its_files_and_a_queue_that_stands_still(server, visit):
    for name, cell in {"a<b>": "1", "b": "x"}.items():
        server.write(f"inbox/{name}.csv", f"n\n{cell}\n")
    collect = {"uses": "collect", "with": {"path": "inbox/*.csv", "order": "name", "settle": "1ms"}}
    server.apply({"name": "mediate", "steps": [collect, {"uses": "derive", "with": {"columns": {"n": "n * 2"}}}]})
    server.client.run("mediate", wait=True)
    page = visit("/runs?workflow=mediate", "viewer")
    expect(page.get_by_role("alert")).to_contain_text("b.csv")
    assert serious_findings(page) == []
    page.get_by_role("link", name="Show the run").click()
    page.get_by_role("tab", name="Files").click()
    row = page.get_by_role("table", name="Files").get_by_role("row").filter(has_text="a<b>.csv · number 1")
    row.get_by_role("link").first.click()
    expect(page.get_by_role("link", name="Its collection")).to_be_visible()
