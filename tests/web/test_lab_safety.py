"""The Lab loses no work, and hides nothing that a reader of a privacy report needs."""

from accessibility import serious_findings
from lab_page import button, field, node, save, stored
from playwright.sync_api import expect


def test_a_draft_outlives_its_session(server, visit, password):
    page = visit("/lab", "designer")
    # Or its own check could open the dialog, which would take the next keys.
    with page.expect_response(lambda response: "kept" in (response.request.post_data or "")):
        page.get_by_role("textbox", name="Name").fill("kept")
    page.context.clear_cookies()
    page.get_by_role("textbox", name="Description").fill("Typed too late")
    dialog = page.get_by_role("dialog", name="Your session has ended")
    dialog.get_by_role("textbox", name="Password").fill(password)
    assert serious_findings(page) == []
    button(dialog, "Log in").click()
    button(page.get_by_role("region", name="Palette"), "input").click()
    save(page, 1)
    assert stored(server, "kept")["description"] == "Typed too late"


def test_a_half_filled_entry_is_a_mistake_and_typed_text_is_saved(server, visit):
    mask = {"uses": "mask", "with": {"replace": {"name": "x", "email": "y"}}}
    server.apply({"name": "masked", "steps": [{"uses": "input"}, mask, {"uses": "drop", "with": {"columns": ["a"]}}]})
    page = visit("/workflows/masked", "designer")
    node(page, "drop").click()
    field(page, "columns").fill("b")
    page.keyboard.press("Control+s")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    assert stored(server, "masked")["steps"][2]["with"] == {"columns": ["a", "b"]}

    node(page, "mask").click()
    field(page, "replace value 2").fill("")
    expect(page.get_by_text("“email” has no value")).to_be_visible()
    expect(node(page, "mask").get_by_role("img", name="Mistake")).to_be_visible()
    button(page, "Save").click()
    expect(page.get_by_text("Not saved")).to_be_visible()
    assert stored(server, "masked")["steps"][1] == mask


def test_a_dry_run_tells_its_privacy_and_the_report_names_the_columns(server, visit):
    server.write("people.csv", "age,illness,town\n30,a,x\n31,b,y\n50,a,x\n51,b,y\n")
    settings = {"quasi_identifiers": ["age"], "k": 2, "sensitive": ["illness"], "keep": ["town"]}
    steps = [{"uses": "read", "with": {"path": "people.csv"}}, {"uses": "anonymise", "with": settings}]
    server.apply({"name": "private", "steps": steps})
    page = visit("/workflows/private", "designer")
    node(page, "anonymise").click()
    expect(page.get_by_role("region", name="Limitations").get_by_role("listitem").first).to_be_in_viewport()
    expect(field(page, "t")).to_be_visible()
    button(page, "Run").click()
    page.get_by_label("Dry run").check()
    button(page, "Start run").click()
    bar = page.get_by_role("region", name="Run", exact=True)
    expect(bar).to_contain_text("k = 2, 0 rows suppressed")
    expect(bar).to_contain_text("dry run")
    page.get_by_role("link", name="Open the run").click()
    page.get_by_role("tab", name="Privacy report").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("Quasi-identifiersageSensitiveillnessNot protectedtown")
