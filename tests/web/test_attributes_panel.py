from accessibility import serious_findings
from lab_page import button, node
from playwright.sync_api import expect


def test_the_lab_lists_what_a_draft_can_look_up(server, visit):
    steps = [{"uses": "collect", "with": {"path": "listed/*.csv"}}, {"uses": "deduplicate"}]
    server.apply({"name": "listed", "steps": steps})
    page = visit("/workflows/listed", "designer")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button(page, "Attributes").click()
    expect(button(page, "Copy ${steps.deduplicate.duplicates}")).to_be_attached()
    node(page, "deduplicate").click()
    button(page, "Attributes").click()
    expect(button(page, "Copy ${steps.collect.rows_out}")).to_be_attached()
    expect(button(page, "Copy ${steps.deduplicate.duplicates}")).to_have_count(0)
    page.get_by_role("textbox", name="Search attributes").fill("NO GAPS")
    expect(page.get_by_role("button", name="Copy ${")).to_have_count(1)
    button(page, "Copy ${batch.sequence}").click()
    assert page.evaluate("navigator.clipboard.readText()") == "${batch.sequence}"
    assert serious_findings(page) == []
