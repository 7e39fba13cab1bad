from accessibility import serious_findings
from lab_page import CHAIN, button, drag_in, edge, field, link, node, save, stored
from playwright.sync_api import expect

COMMENTED = """\
# Owned by finance.
kind: workflow
name: new
params:
  rate: {type: number, default: 1.0}
  big: {type: integer, default: 9007199254740993}
steps:
  - uses: input   # from the caller

  # Only what was paid.
  - uses: filter
    from: input
    with: &paid
      where: "amount > 0"  # in euros
  - {uses: filter, with: *paid}
  - uses: rename
    with:
      columns: {a: b, 2: two, 1: one}
"""


def resource(name):
    return {"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"}


def yaml_of(page):
    page.get_by_text("YAML", exact=True).click()
    return page.get_by_role("textbox", name="YAML")


def test_edits_change_only_their_part_of_an_applied_file(server, visit):
    server.client.apply(server.define(COMMENTED))
    page = visit("/workflows/new", "designer")
    expect(yaml_of(page)).to_have_value(COMMENTED)
    page.get_by_text("Canvas", exact=True).click()
    node(page, "rename").click()
    expect(field(page, "columns key 2")).to_have_value("2")
    field(page, "columns value 3").fill("first")
    button(page, "Duplicate").click()
    expect(node(page, "rename_2")).to_be_visible()
    link(page, "rename", "rename_2")
    expect(edge(page, "rows rename rename_2")).to_be_attached()
    save(page, 2)
    edited = COMMENTED.replace("1: one", "1: first")
    edited += "  - uses: rename\n    with:\n      columns:\n        a: b\n        2: two\n        1: first\n"
    assert server.client.text("workflow", "new").text == edited
    expect(text := yaml_of(page)).to_have_value(edited)
    text.fill(edited.replace("finance", "sales"))
    save(page, 3)
    assert "-# Owned by finance.\n+# Owned by sales.\n" in server.client.diff("workflow", "new", 2, 3)


def test_a_template_keeps_its_text_too(server, visit):
    text = "kind: template\nname: noted\nworkflow:\n  description: For copies  # why\n  steps: [{uses: input}]  # one\n"
    server.client.apply(server.define(text))
    page = visit("/templates/noted")
    field(page, "Description").fill("Mine")
    save(page, 2)
    expect(yaml_of(page)).to_have_value(edited := text.replace("noted\n", "noted\ndescription: Mine\n"))
    assert server.client.text("template", "noted").text == edited


def test_resources_are_dragged_in_and_linked(server, visit):
    server.apply(
        resource("raw"),
        resource("counted"),
        {"name": "dragged", "steps": [{"uses": "read", "with": {"path": "a.csv"}}, {"uses": "count"}]},
    )
    page = visit("/workflows/dragged", "designer", height=1100)
    expect(node(page, "count")).to_be_visible()
    drag_in(page, "raw", page.locator(".react-flow"), target_position={"x": 200, "y": 120})
    drag_in(page, "counted", page.locator(".react-flow"), target_position={"x": 200, "y": 860})
    link(page, "resource:raw", "read")
    expect(edge(page, "input resource:raw read")).to_have_text("input")
    link(page, "count", "resource:counted")
    expect(edge(page, "output write resource:counted")).to_have_text("output")
    save(page, 2)
    assert stored(server, "dragged")["steps"] == [
        {"uses": "read", "with": {"resource": "raw"}},
        {"uses": "count"},
        {"uses": "write", "with": {"resource": "counted"}},
    ]


def test_the_palette_shows_no_entry_that_a_late_list_would_move(server, visit):
    server.apply(resource("early"), {"name": "late", "steps": CHAIN})
    page = visit("/", "designer")
    page.route("**/api/v1/services", lambda route: None)  # Unanswered until the route is removed.
    with page.expect_response("**/api/v1/definitions/resource*"), page.expect_request("**/api/v1/services"):
        page.goto("/workflows/late")
    expect(node(page, "filter")).to_be_visible()
    palette = page.get_by_role("region", name="Palette")
    expect(palette.get_by_role("button")).to_have_count(0)
    page.unroute_all()
    expect(button(palette, "early")).to_be_visible()
    expect(button(palette, "filter")).to_be_visible()


def test_a_link_through_the_source_s_output_the_target_s_input_or_no_data(server, visit):
    def using(uses, name):
        return {"uses": uses, "with": {"resource": name}}

    steps = [{"uses": "input"}, using("write", "ours"), using("read", "theirs") | {"after": []}]
    server.apply(resource("ours"), resource("theirs"), {"name": "ways", "steps": steps})
    page = visit("/workflows/ways", "designer")
    for version, (way, written, read) in enumerate(
        [
            ("The source's output", "ours", "ours"),
            ("The target's input", "theirs", "theirs"),
            ("No data", "ours", "theirs"),
        ],
        2,
    ):
        link(page, "write", "read")
        page.get_by_role("radio", name=way).check()
        button(page, "Link").click()
        save(page, version)
        assert stored(server, "ways")["steps"] == [steps[0], using("write", written), using("read", read)]
        button(page, "Undo").click()
        expect(edge(page, "input resource:theirs read")).to_be_attached()
        expect(edge(page, "output write resource:ours")).to_be_attached()


def test_triggers_suspension_and_a_schema_have_forms(server, visit):
    steps = [{"uses": "read", "with": {"resource": "inbox"}}]
    workflow = {"name": "started", "params": {"shape": {"type": "object", "default": None}}, "steps": steps}
    server.apply(resource("inbox"), {"name": "earlier", "steps": steps}, workflow)
    page = visit("/workflows/started", "designer")
    triggers = [
        ("Once", "Time", {"at": "2099-01-31T09:00"}),
        ("When a resource changes", "Resource", {"change": "inbox"}),
        ("After a workflow", "Workflow", {"after": "earlier"}),
        ("On a webhook", "Webhook", {"webhook": "ping"}),
        ("On an event", "Event", {"event": "run.failed"}),
    ]
    for number, (title, label, trigger) in enumerate(triggers, 1):
        button(page, "Add trigger").click()
        page.get_by_role("menuitem", name=title).click()
        form = page.get_by_role("group", name=f"Trigger {number}")
        expect(button(page, "Save")).to_be_disabled()
        form.get_by_role("combobox", name=label).first.fill(*trigger.values())
        page.keyboard.press("Tab")
    expect(page.get_by_role("group", name="Trigger 1").locator("time")).to_have_count(1)
    button(form, "Options").click()
    field(page, "of").fill("earlier")
    page.keyboard.press("Enter")
    field(page, "JSON Schema").fill('{"required": ["id"]}')
    button(page, "Suspension").click()
    button(page, "Add window").click()
    page.get_by_role("menuitem", name="Again and again").click()
    window = page.get_by_role("group", name="Window 1")
    window.get_by_label("Begins at").fill("0 22 * * 6")
    window.get_by_label("Lasts").fill("4h")
    expect(page.get_by_text("No mistakes found.")).to_be_visible()
    assert serious_findings(page) == []
    save(page, 2)
    saved = stored(server, "started")
    assert saved["triggers"] == [*(each for *_, each in triggers[:-1]), {"event": "run.failed", "of": ["earlier"]}]
    assert saved["suspend"] == [{"cron": "0 22 * * 6", "for": "4h"}]
    assert saved["params"]["shape"]["schema"] == {"required": ["id"]}


def test_a_large_graph_draws_what_is_near_and_finds_the_rest(server, visit):
    server.apply({"name": "long", "steps": [CHAIN[0], *[CHAIN[1]] * 150]})
    page = visit("/workflows/long", "designer")
    expect(node(page, "input")).to_be_in_viewport()
    expect(node(page, "filter_140")).to_have_count(0)
    page.get_by_placeholder("Find a step").fill("filter_140")
    page.get_by_role("option", name="filter_140").click()
    expect(node(page, "filter_140")).to_be_in_viewport()
    field(page, "where").fill("amount > 7")
    save(page, 2)
    assert [n for n, step in enumerate(stored(server, "long")["steps"]) if step not in CHAIN] == [140]


def test_a_deleted_workflow_is_restored(server, visit):
    server.apply({"name": "missed", "steps": CHAIN})
    server.client.delete("workflow", "missed")
    page = visit("/workflows", "designer")
    button(page, "Deleted (1)").click()
    button(page, "Restore missed").click()
    expect(page.get_by_role("link", name="missed")).to_be_visible()
    assert stored(server, "missed")["steps"] == CHAIN


def test_only_an_admin_finds_restore_in_the_palette(visit):
    for role, count in ("designer", 0), ("admin", 1):
        page = visit("/lab", role)
        expect(button(page, "anonymise")).to_be_visible()
        expect(button(page, "restore")).to_have_count(count)
