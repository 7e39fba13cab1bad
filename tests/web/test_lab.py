import csv
import hmac
import re

import pytest
from accessibility import serious_findings
from lab_page import CHAIN, button, drag_in, edge, field, link, node, save, stored
from playwright.sync_api import expect
from support import ROOT

KEY = "a key that is long enough to be one"
CUSTOMERS = ROOT / "examples/prepare/customers.csv"


def test_building_prepare_by_drag_and_drop_and_running_it(server, visit):
    server.client.set_secret("pseudonym_key", KEY)
    page = visit("/lab", "designer")
    expect(page.get_by_text("Give it a name to save it.")).to_be_visible()
    expect(button(page, "Save")).to_be_disabled()
    page.get_by_role("textbox", name="Name").fill("prepare")
    button(page, "Add parameter").click()
    parameter = page.get_by_role("group", name="Parameter 1")
    parameter.get_by_label("Name").fill("minimum")
    parameter.get_by_label("Name").press("Enter")
    parameter.get_by_label("Type").select_option("number")
    parameter.get_by_label("Default").fill("0")

    drag_in(page, "input", page.locator(".react-flow"), target_position={"x": 280, "y": 80})
    button(page, "Preview rows").click()
    page.get_by_role("region", name="Preview").locator("input[type=file]").set_input_files(CUSTOMERS)
    expect(page.get_by_role("cell", name="000001")).to_be_visible()
    button(page, "Close the preview").click()

    drag_in(page, "filter", page.locator(".react-flow"), target_position={"x": 280, "y": 220})
    expect(node(page, "filter").get_by_role("img", name="Mistake")).to_be_visible()
    field(page, "where").fill("amount > :minimum")
    field(page, "Id").fill("paid")
    field(page, "Id").press("Enter")
    link(page, "input", "paid")
    expect(node(page, "paid").get_by_role("img", name="Mistake")).to_have_count(0)

    def follow(service, above):
        drag_in(page, service, node(page, above))
        expect(page.get_by_role("heading", name=service, exact=True)).to_be_visible()

    follow("derive", "paid")
    field(page, "columns key 1").fill("email")
    field(page, "columns value 1").fill("lower(trim(email))")
    for service, above, column in [
        ("pseudonymise", "derive", "email"),
        ("drop", "pseudonymise", "name"),
        ("format_dates", "drop", "createdAt"),
    ]:
        follow(service, above)
        field(page, "columns").click()
        page.get_by_role("option", name=column, exact=True).click()
        page.keyboard.press("Escape")
        if service == "pseudonymise":
            field(page, "key").click()
            page.get_by_role("option", name="${secrets.pseudonym_key}").click()
    field(page, "input_format").fill("yyyy-MM-dd'T'HH:mm:ss'Z'")
    field(page, "output_format").fill("dd/MM/yyyy")
    follow("output", "format_dates")

    button(page, "Save and run").click()
    dialog = page.get_by_role("dialog")
    dialog.locator("input[type=file]").set_input_files(CUSTOMERS)
    dialog.get_by_label("minimum").fill("100")
    button(page, "Start run").click()
    expect(node(page, "output")).to_contain_text("completed")
    expect(page).to_have_url(re.compile("/workflows/prepare$"))
    with page.expect_download() as download:
        page.get_by_role("region", name="Run").locator("a[download]").click()
    first = next(csv.DictReader(download.value.path().read_text().splitlines()))
    email = next(row for row in csv.DictReader(CUSTOMERS.read_text().splitlines()) if row["id"] == first["id"])["email"]
    assert first.pop("email") == hmac.new(KEY.encode(), email.strip().lower().encode(), "sha256").hexdigest()
    assert first == {"id": "000001", "country": "NO", "amount": "160.10", "createdAt": "13/12/2026"}
    steps = stored(server, "prepare")["steps"]
    assert steps[:2] == [{"uses": "input"}, {"id": "paid", "uses": "filter", "with": {"where": "amount > :minimum"}}]
    assert all(step.keys() <= {"uses", "with"} for step in steps[2:])
    assert serious_findings(page) == []


def test_the_keyboard_deletes_undoes_copies_and_adds(server, visit):
    server.apply({"name": "keys", "steps": CHAIN})
    page = visit("/workflows/keys", "designer")
    node(page, "filter").press("Enter")
    expect(field(page, "where")).to_have_value("amount > 100")
    page.keyboard.press("Control+c")
    page.keyboard.press("Delete")
    expect(edge(page, "rows input output")).to_be_attached()
    page.keyboard.press("Control+z")
    expect(edge(page, "rows filter output")).to_be_attached()
    expect(page.get_by_text("Saved as version 1")).to_be_visible()
    page.keyboard.press("Control+Shift+z")
    expect(node(page, "filter")).to_have_count(0)
    page.keyboard.press("Control+v")
    expect(node(page, "filter").get_by_role("img", name="Mistake")).to_be_visible()
    page.get_by_role("combobox", name="Takes rows from").click()
    page.get_by_role("option", name="input").click()
    expect(edge(page, "rows input filter")).to_be_attached()
    page.get_by_label("Search the palette").fill("cou")
    expect(button(page.get_by_role("region", name="Palette"), "count")).to_be_visible()
    page.keyboard.press("Enter")
    expect(edge(page, "rows filter count")).to_be_attached()
    page.get_by_role("link", name="Templates").click()
    button(page, "Stay").click()
    save(page, 2)
    assert stored(server, "keys")["steps"] == [CHAIN[0], CHAIN[2], CHAIN[1] | {"from": ["input"]}, {"uses": "count"}]


def test_linking_to_a_reader_asks_how_the_data_gets_there(server, visit):
    resources = [{"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"} for name in ("a", "b")]
    steps = [{"uses": "input"}, {"uses": "read", "with": {"resource": "a"}}, {"uses": "output"}]
    server.apply(*resources, {"name": "linked", "steps": steps})
    page = visit("/workflows/linked")
    expect(edge(page, "input resource:a read")).to_have_text("input")
    link(page, "input", "read")
    expect(page.get_by_role("radio", name="The source's output")).to_be_disabled()
    expect(page.get_by_role("radio", name="The target's input")).to_be_checked()
    assert serious_findings(page) == []
    page.get_by_role("radio", name="An existing resource").check()
    page.get_by_placeholder("Choose one").click()
    page.get_by_role("option", name="b", exact=True).click()
    button(page, "Link").click()
    expect(edge(page, "output write resource:b")).to_have_text("output")
    save(page, 2)
    place = {"with": {"resource": "b"}}
    assert stored(server, "linked")["steps"] == [
        steps[0],
        {"uses": "write"} | place,
        {"uses": "read"} | place,
        steps[2],
    ]
    link(page, "write", "read")
    expect(page.get_by_role("radio", name="The source's output")).to_be_checked()
    page.get_by_role("radio", name="A new resource").check()
    button(page, "Link").click()
    page.get_by_role("dialog").get_by_role("textbox", name="Name").first.fill("c")
    page.get_by_role("dialog").get_by_label("path", exact=True).fill("c.csv")
    button(page.get_by_role("dialog"), "Save").click()
    expect(edge(page, "input resource:c read")).to_be_attached()


def test_yaml_both_ways_and_a_schedule(server, visit):
    page = visit("/lab", "designer", dark=True)
    page.get_by_text("YAML", exact=True).click()
    text = page.get_by_role("textbox", name="YAML")
    text.fill("name: [")
    expect(page.get_by_role("alert")).to_contain_text("not valid YAML")
    typed = "kind: workflow\nname: typed # mine\nparams: {a: {default: 007}, b: {default: 1.10}, c: {default: 1.0}}\n"
    text.fill(typed := typed + "steps: [{uses: input}, {uses: output}]\n")
    page.get_by_text("Canvas", exact=True).click()
    expect(edge(page, "rows input output")).to_be_attached()
    page.get_by_role("switch", name="Run on a schedule").check()
    expect(page.get_by_text("Fill in the schedule, or switch it off.")).to_be_visible()
    expect(button(page, "Save")).to_be_disabled()
    page.get_by_placeholder("0 3 * * *").fill("0 3 1 1 *")
    expect(page.get_by_role("group", name="Trigger 1").locator("time")).to_have_count(3)
    assert serious_findings(page) == []
    page.get_by_text("YAML", exact=True).click()
    expect(text).to_have_value(re.compile("cron: 0 3 1 1"))
    button(page, "Undo").click()
    button(page, "Undo").click()
    expect(text).to_have_value(typed)
    save(page, 1)
    assert [each["default"] for each in stored(server, "typed")["params"].values()] == ["007", "1.10", 1.0]
    assert server.client.text("workflow", "typed").text == typed


def test_a_stale_save_shows_the_diff_and_keeps_the_draft(server, visit):
    server.apply({"name": "shared", "steps": CHAIN})
    page = visit("/workflows/shared", "designer")
    field(page, "Description").fill("mine")
    server.apply({"name": "shared", "description": "theirs", "steps": CHAIN})
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("description: theirs")
    button(page, "Load theirs").click()
    expect(field(page, "Description")).to_have_value("theirs")
    button(page, "Undo").click()
    expect(field(page, "Description")).to_have_value("mine")
    save(page, 3)
    button(page, "More").click()
    page.get_by_role("menuitem", name="Versions").click()
    button(page, "Roll back to version 2").click()
    button(page, "Roll back").click()
    expect(page.get_by_text("Saved as version 4")).to_be_visible()
    expect(field(page, "Description")).to_have_value("theirs")


def test_templates_and_presets_are_for_all_to_use_and_their_owner_s_to_change(server, visit):
    server.apply({"name": "original", "steps": CHAIN})
    page = visit("/workflows/original", "designer", name="owner")
    node(page, "filter").click()
    button(page, "Save as preset").click()
    page.get_by_role("dialog").get_by_label("Name").fill("large")
    button(page, "Save preset").click()
    button(page, "More").click()
    page.get_by_role("menuitem", name="Save as template").click()
    page.get_by_role("dialog").get_by_label("Name").fill("starter")
    button(page, "Save template").click()
    expect(page.get_by_text("Saved the template starter.")).to_be_visible()
    page.goto("/templates/starter")
    field(page, "Description").fill("Start here")
    save(page, 2)

    page = visit("/templates/starter", "designer", name="other")
    expect(page.get_by_text("Template of owner · Version 2, read-only")).to_be_visible()
    page.get_by_role("link", name="Create a workflow").click()
    drag_in(page, "large", node(page, "input"))
    button(page, "Back to the details").click()
    page.get_by_role("textbox", name="Name").fill("copy")
    save(page, 1)
    assert stored(server, "copy")["steps"] == [CHAIN[0], {"id": "large"} | CHAIN[1], *CHAIN[1:]]


@pytest.mark.parametrize(("role", "runs"), [("viewer", 0), ("operator", 1)])
def test_lesser_roles_get_it_read_only(server, visit, role, runs):
    server.apply({"name": "seen", "steps": CHAIN})
    page = visit("/workflows/seen", role)
    node(page, "filter").click()
    expect(field(page, "where")).not_to_be_editable()
    expect(button(page, "Save")).to_have_count(0)
    expect(page.get_by_role("region", name="Palette")).to_have_count(0)
    expect(button(page, "Run")).to_have_count(runs)
