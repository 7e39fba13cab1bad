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


def test_the_fate_of_each_file_is_listed_in_pages(server, visit):
    for number in range(26):
        server.write(f"many/{number:02}.csv", f"n\n{number % 25}\n")
    collect = {"uses": "collect", "with": {"path": "many/*.csv", "order": "name", "settle": "1ms"}}
    server.apply({"name": "many", "steps": [collect]})
    server.client.run("many", wait=True)
    page = visit("/runs?workflow=many", "viewer")
    page.get_by_role("radiogroup", name="View").get_by_text("Files").click()
    files = page.get_by_role("table", name="Files")
    expect(files.get_by_role("row", name="25.csv")).to_contain_text("duplicate")
    assert serious_findings(page) == []
    page.get_by_role("button", name="Older").click()
    expect(files.get_by_role("link")).to_have_text(["00.csv"])
