from accessibility import serious_findings
from playwright.sync_api import expect
from tables import act, row

COPY = {
    "name": "copy",
    "params": {"site": {}, "level": {"type": "choice", "choices": ["low", "high"], "default": "low"}},
    "steps": [
        {"uses": "read", "with": {"path": "${refs.source}"}},
        {"uses": "write", "with": {"path": "out/${params.site}-${params.level}.csv"}},
    ],
}


def press(page, button):
    page.get_by_role("dialog").get_by_role("button", name=button, exact=True).click()


def test_a_designer_fills_a_table_puts_it_in_a_group_and_runs_that(server, visit):
    server.write("in.csv", "a\n1\n")
    server.apply(COPY, {"name": "first", "steps": [{"uses": "read", "with": {"path": "in.csv"}}]})
    page = visit("/references", "designer")
    expect(page.get_by_role("row", name="source")).to_contain_text("Missing")
    server.write(".towpath/refs.properties", "source = in.csv")

    page.get_by_role("link", name="Groups").click()
    page.get_by_role("button", name="New instance table").click()
    page.get_by_role("textbox", name="Name").fill("sites")
    page.get_by_role("dialog").get_by_label("workflow", exact=True).first.fill("copy")
    press(page, "Save")
    page.get_by_role("button", name="Add row").click()
    page.get_by_label("instance of new row 1").fill("ghent")
    page.get_by_label("level of new row 1").select_option("high")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("alert")).to_contain_text("row 'ghent', site: This string is required")
    page.get_by_label("site of new row 1").fill("007")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("site of ghent")).to_have_value("007")

    page.get_by_role("button", name="Import CSV").click()
    file = server.write("rows.csv", "instance;site\n" + "".join(f"n{n};{n}\n" for n in range(30)))
    page.locator("input[type=file]").set_input_files(file)
    expect(page.get_by_role("dialog")).to_contain_text("30 would be added")
    press(page, "Import")
    expect(page.get_by_role("status")).to_have_text("31 of 31")
    page.get_by_label("Search rows").fill("n29")
    page.get_by_label("enabled of n29").uncheck(force=True)
    act(page, "n29", "Runs")
    press(page, "Stay")
    assert serious_findings(page) == []
    page.get_by_role("button", name="Save").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert (lines[1], lines[-1]) == ("ghent,true,'007,high", "n29,false,29,")

    page.get_by_role("link", name="Groups").click()
    page.get_by_role("button", name="New group").click()
    page.get_by_role("textbox", name="Name").fill("nightly")
    page.get_by_role("button", name="Add member").click()
    for number, name in enumerate(("first", "sites"), 1):
        member = page.get_by_role("group", name=f"member {number}")
        member.get_by_label("Workflow, group or instance table").fill(name)
    member.get_by_label("After").fill("first")
    page.keyboard.press("Enter")
    page.get_by_role("dialog").get_by_label("limit", exact=True).first.fill("3")
    press(page, "Save")
    # The list of groups has the same row and button.
    expect(page.get_by_role("heading", name="nightly", level=1)).to_be_visible()
    expect(row(page, "sites")).to_contain_text("Instance table")
    stored = server.client.get("group", "nightly")
    assert (stored["members"], stored["limit"]) == (["first", {"name": "sites", "after": ["first"]}], 3)
    assert serious_findings(page) == []
    page.get_by_role("button", name="Run nightly").click()
    press(page, "Start run")
    assert server.ended("nightly")[0].status == "completed"
    assert len(list((server.folder / "out").glob("*.csv"))) == 30
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_role("heading", name="External references").locator("..")).to_contain_text("in.csv")


def test_a_large_group_shows_its_members_in_pages(server, visit):
    names = [f"member{n}" for n in range(51)]
    steps = [{"uses": "read", "with": {"path": "in.csv"}}]
    server.apply(*({"name": name, "steps": steps} for name in names))
    server.apply({"kind": "group", "name": "large", "members": names})
    page = visit("/groups/large", "viewer")
    members = page.get_by_role("table", name="Members").get_by_role("link")
    expect(members).to_have_text(names[:50])
    page.get_by_role("button", name="next page").click()
    expect(members).to_have_text(names[50:])


def test_a_removed_instance_is_not_offered_as_a_deleted_workflow(server):
    table = {"kind": "instances", "name": "towns", "workflow": "town"}
    steps = [{"uses": "read", "with": {"path": "in.csv"}}]
    server.apply({"name": "town", "steps": steps}, {"name": "gone", "steps": steps}, table | {"rows": [{"name": "a"}]})
    server.apply(table | {"rows": [{"name": "b"}]})
    server.client.delete("workflow", "gone")
    assert [each.name for each in server.client.deleted("workflow")] == ["gone"]
