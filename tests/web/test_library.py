import re

from accessibility import serious_findings
from playwright.sync_api import expect
from tables import act, row

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def resource(name, **settings):
    return {"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"} | settings


def reader(name, source, **more):
    return {"name": name, "steps": [{"uses": "read", "with": {"resource": source}}, {"uses": "count"}]} | more


def test_the_tables_come_in_one_answer_each(server):
    server.write("orders.csv", "id\n1\n")
    caller = {"name": "caller", "steps": [{"uses": "workflow", "with": {"name": "called"}}]}
    server.apply(resource("orders"), reader("called", "orders", triggers=[{"cron": "0 3 1 1 *"}]), caller)
    run = server.client.run("called", wait=True)

    def listed(kinds):
        return {each["name"]: each for each in server.request("GET", f"/library/{kinds}", "viewer").json()}

    called, users = listed("workflows")["called"], [{"kind": "workflow", "name": "called"}]
    assert (called["last_run"]["id"], called["last_run"]["status"]) == (run.id, "completed")
    assert "-01-01T03:00:00" in called["next_at"]
    assert called["used_by"] == [{"kind": "workflow", "name": "caller"}]
    assert listed("resources")["orders"]["used_by"] == users
    assert users[0] in listed("services")["count"]["used_by"]


def test_an_operator_finds_pauses_and_runs_a_workflow(server, visit):
    server.write("visits.csv", "id\n1\n")
    nightly = reader("nightly", "visits", description=MARKUP, triggers=[{"cron": "0 3 1 1 *"}])
    server.apply(resource("visits"), nightly, reader("other", "visits"))
    page = visit("/workflows", "operator")
    expect(row(page, "nightly")).to_contain_text(MARKUP)
    expect(page.get_by_role("button", name="New workflow")).to_have_count(0)
    assert serious_findings(page) == []
    page.get_by_role("searchbox").press_sequentially("NIGHT")
    page.wait_for_url("**/workflows?q=NIGHT")
    page.reload()
    act(page, "nightly", "Pause")
    expect(row(page, "nightly")).to_contain_text("Paused")
    expect(row(page, "other")).to_have_count(0)
    act(page, "nightly", "Resume")
    expect(row(page, "nightly")).to_contain_text("Active")
    page.get_by_role("button", name="Run nightly").click()
    page.get_by_role("dialog").get_by_role("button", name="Start run").click()
    page.wait_for_url(re.compile(r"/runs/\w+"))
    server.ended("nightly")
    page.go_back()
    expect(row(page, "nightly")).to_contain_text("completed")


def test_a_long_table_has_pages_and_can_be_sorted(server, visit):
    server.apply(*({"name": f"many{n}", "steps": [{"uses": "input"}]} for n in range(60)))
    page = visit("/workflows?q=many", "viewer", dark=True)
    names = page.get_by_role("table").get_by_role("link")
    expect(names).to_have_count(50)
    page.get_by_role("button", name="Name").click()
    page.get_by_role("button", name="next page").click()
    expect(names).to_have_text([f"many{n}" for n in range(50, 60)])
    assert serious_findings(page) == []
    page.get_by_role("searchbox").fill("no such thing")
    page.get_by_role("button", name="Clear the search").click()
    expect(page.get_by_role("button", name="Actions for")).to_have_count(50)


def test_a_resource_is_made_previewed_edited_and_rolled_back(server, visit):
    server.write("people.csv", f"id;note\n007;{MARKUP}\n")
    page = visit("/resources", dark=True)
    page.get_by_role("button", name="New resource").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Name").fill("people")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("'path' is required")
    dialog.get_by_label("path").fill("people.csv")
    dialog.get_by_role("button", name="More settings").click()
    dialog.get_by_label("delimiter").fill(";")
    dialog.get_by_label("sheet").fill("1.10")
    dialog.get_by_label("skip_rows").fill("0")
    dialog.get_by_label("types key 1").fill("id")
    dialog.get_by_label("types value 1").click()
    page.get_by_role("option", name="text", exact=True).click()
    assert serious_findings(page) == []
    dialog.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="people").click()
    first = resource("people", delimiter=";", sheet="1.10", skip_rows=0, types={"id": "text"})
    assert server.client.get("resource", "people") == first | {"version": 1}

    page.get_by_role("button", name="Edit").click()
    dialog.get_by_label("sheet").fill("")
    dialog.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Changes in version 2").click()
    expect(page.get_by_role("group", name="Differences")).to_contain_text(re.compile(r"-sheet: .1\.10"))
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_role("group", name="First rows").get_by_role("cell")).to_have_text(["007", MARKUP])
    assert serious_findings(page) == []
    page.get_by_role("button", name="Roll back to version 1").click()
    dialog.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("cell", name="1.10")).to_be_visible()


def test_a_save_overwrites_nothing_unseen(server, visit):
    server.apply(resource("shared"))
    page = visit("/resources")
    page.get_by_role("button", name="New resource").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Name").fill("shared")
    dialog.get_by_label("path").fill("mine.csv")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("is taken")
    dialog.get_by_role("button", name="Cancel").click()
    act(page, "shared", "Edit")
    dialog.get_by_label("path").fill("mine.csv")
    server.apply(resource("shared", path="theirs.csv"))
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("+path: theirs.csv")
    expect(dialog.get_by_label("path")).to_have_value("mine.csv")


def test_a_refused_delete_lists_the_dependants_and_an_admin_may_force_it(server, visit):
    server.apply(resource("needed"), reader("needy", "needed"))
    page = visit("/resources/needed")
    act(page, "needed", "Delete")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("link", name="needy")).to_be_visible()
    expect(dialog.get_by_role("button", name="Delete")).to_be_disabled()
    dialog.get_by_label("Delete it anyway").check()
    assert serious_findings(page) == []
    dialog.get_by_role("button", name="Delete").click()
    page.wait_for_url("**/resources")
    assert "needed" not in [each.name for each in server.client.definitions("resource")]


def test_a_viewer_reads_about_services_and_resources_but_sees_no_rows(server, visit):
    server.apply(resource("private"), reader("counter", "private"))
    page = visit("/services?q=count", "viewer")
    page.get_by_role("link", name="count", exact=True).click()
    expect(page.get_by_role("region", name="Used by").get_by_role("link", name="counter")).to_be_visible()
    page.goto("/services/join")
    expect(page.get_by_role("region", name="Limitations").get_by_role("listitem").first).to_be_visible()
    expect(page.get_by_role("row", name="keys").first).to_contain_text("required")
    assert serious_findings(page) == []
    page.goto("/resources/private")
    expect(page.get_by_role("cell", name="private.csv")).to_be_visible()
    expect(page.get_by_role("button", name=re.compile("Edit|Preview|Actions"))).to_have_count(0)
    page.goto("/resources/nothing")
    expect(page.get_by_role("alert")).to_contain_text("There is no resource 'nothing'")


def test_a_designer_deletes_only_their_own_template(server, visit):
    template = {"kind": "template", "workflow": {"steps": [{"uses": "input"}, {"uses": "output"}]}}
    server.client.put(template | {"name": "theirs"})
    page = visit("/templates", "designer", dark=True)
    assert page.request.put("/api/v1/definitions/template/mine", data=template, headers={"Origin": server.url}).ok
    page.reload()
    page.get_by_role("button", name="Actions for theirs").click()
    expect(page.get_by_role("menuitem")).to_have_text(["Open", "Versions"])
    page.get_by_role("menu").press("Escape")
    expect(page.get_by_role("menu")).to_have_count(0)
    act(page, "mine", "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(row(page, "mine")).to_have_count(0)
    page.get_by_role("button", name="Use theirs").click()
    page.wait_for_url("**/lab?template=theirs")
