from accessibility import serious_findings
from lab_page import button
from playwright.sync_api import expect

ENTITY = """kind: entity
name: days
database: db
loads:
  - {schedule: daily, mode: merge, keys: day, sql: "select ${run.date} as day"}
"""
OTHERS = """{kind: resource, name: db, interface: duckdb, path: db.duckdb}
---
{kind: schedule, name: daily, cron: "0 3 * * *"}
"""


def test_files_are_checked_and_applied_and_their_schedule_is_backfilled(server, visit):
    page = visit("/workflows")
    dialog = page.get_by_role("dialog")

    def check(entity):
        files = [server.write("days.yaml", entity), server.write("others.yaml", OTHERS)]
        page.locator("input[type=file]").set_input_files([])
        page.locator("input[type=file]").set_input_files(files)
        button(dialog, "Check").click()

    button(page, "Apply files").click()
    check(("# café\n" + ENTITY).encode("latin-1"))
    expect(dialog.get_by_role("alert")).to_contain_text("days.yaml is not UTF-8")
    check(ENTITY.replace("mode", "mdoe"))
    expect(dialog.get_by_role("alert")).to_contain_text("days.yaml:5: loads[0].mdoe")
    check(ENTITY)
    expect(dialog).to_contain_text("days: selects this schedule")
    assert server.request("GET", "/definitions/entity").json() == []
    assert serious_findings(page) == []
    button(dialog, "Apply").click()

    button(page, "Actions for daily").click()
    page.get_by_role("menuitem", name="Backfill").click()
    dialog.get_by_label("From").fill("2026-01-01")
    dialog.get_by_label("Until").fill("2026-01-04")
    expect(dialog.get_by_role("status")).to_contain_text("3 of 3 ticks would run")
    assert server.client.runs("daily") == []
    assert serious_findings(page) == []
    button(dialog, "Start the backfill").click()
    expect(page.get_by_role("row").filter(has_text="backfill").filter(has_text="2026")).to_have_count(3)
    ticks = [(run.scheduled_at.day, run.status) for run in server.ended("daily", 3)]
    assert ticks == [(day, "completed") for day in (1, 2, 3)]
    assert "For 2026-01-0" in server.cli("runs", "daily").stdout
