import json
import re

from accessibility import serious_findings
from playwright.sync_api import expect
from support import SHARED
from tables import row

DATABASE = {"kind": "resource", "name": "db", "interface": "duckdb", "path": "db.duckdb"}


def test_a_designer_builds_a_workflow_from_a_schedule_and_entities(server, visit):
    server.apply(DATABASE)
    page = visit("/schedules", "designer")
    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="New schedule").click()
    dialog.get_by_role("textbox", name="Name").fill("nightly")
    dialog.get_by_label("cron", exact=True).fill("0 3 * * *")
    dialog.get_by_role("button", name="Add trigger").click()
    dialog.get_by_label("webhook", exact=True).fill("now")
    dialog.get_by_role("button", name="Save").click()
    expect(row(page, "nightly")).to_contain_text("No loads to run")

    def begin(name, sql):
        page.get_by_role("button", name="New entity").click()
        dialog.get_by_role("textbox", name="Name").first.fill(name)
        dialog.get_by_label("database", exact=True).fill("db")
        dialog.get_by_label("sql", exact=True).fill(sql)

    page.get_by_role("link", name="Entities").click()
    begin("orders", "select 1 as id")
    dialog.get_by_label("schedule", exact=True).fill("nightly")
    dialog.get_by_role("button", name="Add check").click()
    dialog.get_by_label("unique", exact=True).fill("id")
    page.keyboard.press("Enter")
    dialog.get_by_role("button", name="Save").click()
    expect(row(page, "orders")).to_contain_text("nightly")
    assert server.client.get("entity", "orders")["loads"] == [
        {"sql": "select 1 as id", "schedule": "nightly", "checks": [{"unique": ["id"]}]}
    ]

    begin("totals", "select count(*) from ordres")
    dialog.get_by_role("button", name="Preview the workflows").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Did you mean 'orders'?")
    dialog.get_by_label("sql", exact=True).fill("select count(*) from orders")
    dialog.get_by_role("button", name="Preview the workflows").click()
    expect(dialog).to_contain_text(re.compile("nightly would change.*totals: reads orders", re.DOTALL))
    assert serious_findings(page) == []
    dialog.get_by_role("button", name="Save").click()
    expect(row(page, "totals")).to_contain_text("nightly")

    page.goto("/workflows/nightly")
    expect(page.get_by_text("Version 2, read-only")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_have_count(0)
    page.get_by_role("note").get_by_role("link", name="nightly").click()
    expect(row(page, "nightly")).to_contain_text("webhook now, cron 0 3 * * *")


def test_an_entity_is_found_in_a_large_graph_with_all_that_is_upstream_and_downstream(server, visit):
    graph = json.loads((SHARED / "tuva_model_graph.json").read_text())
    entities = (
        {"kind": "entity", "name": name, "database": "db", "loads": [{"sql": "select 1", "from": sources}]}
        for name, sources in graph.items()
    )
    server.apply(DATABASE, *entities)
    name = "acute_inpatient__start_end_dates"
    found = server.client.relatives("entity", name)
    page = visit("/lineage", "viewer")
    page.get_by_role("combobox", name="Find").fill(name)
    page.get_by_role("option", name=f"{name} (entity)", exact=True).click()
    drawn, panel = page.get_by_role("region", name="Graph"), page.get_by_role("region", name="Selection")
    expect(drawn.get_by_role("button", pressed=True)).to_be_in_viewport()
    expect(panel).to_contain_text(f"Upstream ({len(found.upstream)})")
    expect(panel).to_contain_text(f"Downstream ({len(found.downstream)})")
    assert drawn.locator("[data-side]").count() < 200, "Only what is near is drawn."
    for side, relatives in (("upstream", found.upstream), ("downstream", found.downstream)):
        expect(drawn.get_by_title(f"entity {relatives[0].name}", exact=True)).to_have_attribute("data-side", side)
    assert serious_findings(page) == []
    page.get_by_role("switch", name="Only what is related").click()
    expect(page.get_by_text(f"{len(found.upstream) + len(found.downstream) + 1} of 1,3")).to_be_visible()
    expect(drawn.locator("[data-side=other]")).to_have_count(0)
    panel.get_by_role("region", name="Upstream").get_by_role("button").first.click()
    expect(drawn.get_by_role("button", pressed=True)).to_contain_text(found.upstream[0].name)
    panel.get_by_role("link", name="Open the entity").click()
    page.get_by_role("button", name=f"View {found.upstream[0].name}", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("sql: select 1")
