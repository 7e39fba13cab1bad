import os

from accessibility import serious_findings
from lab_page import button
from playwright.sync_api import expect


def test_search_correct_discard_and_replay(server, visit):
    server.write("inbox/a.csv", "n,who\n1,Ann\n0,<b>Bo</b>\nx,Cy\n" + "-1,Test\n" * 60)
    server.write("inbox/b.csv", 'n,who\n"2,Di\n')
    collect = {"path": "inbox/*.csv", "archive": "done", "settle": "1ms", "on_bad_file": "set_aside", "order": "name"}

    def apply(rule):
        check = {"uses": "validate", "with": {"rules": {"positive": rule}}, "on_error": "reject"}
        write = {"uses": "write", "with": {"path": "out/${batch.sequence}.csv"}}
        server.apply({"name": "mediate", "steps": [{"uses": "collect", "with": collect}, check, write]})

    apply("n > 0")
    server.client.run("mediate", wait=True)
    page = visit("/", "designer")
    page.get_by_role("link", name="Errors 63").click()
    table, dialog = page.get_by_role("table", name="Rejects"), page.get_by_role("dialog")
    expect(table.get_by_role("row")).to_have_count(51)
    expect(table).not_to_contain_text("Bo")
    page.get_by_label("Show cells").click(force=True)
    expect(table).to_contain_text("who=<b>Bo</b>")
    assert serious_findings(page) == []

    page.get_by_label("In a cell").fill("test")
    expect(page.get_by_text("60 rejects.")).to_be_visible()
    assert "test" not in page.url
    button(page, "Discard all").click()
    button(dialog, "Discard").click()
    expect(page.get_by_text("No rejects match")).to_be_visible()
    page.get_by_label("In a cell").fill("")

    table.get_by_role("row").filter(has_text="Cy").get_by_role("button").click()
    dialog.get_by_label("n", exact=True).fill("3")
    button(dialog, "Save the correction").click()
    expect(table.get_by_role("row").filter(has_text="n=3")).to_contain_text("corrected")

    table.get_by_role("row").filter(has_text="the whole file").get_by_role("button").click()
    with page.expect_download() as download:
        button(dialog, "Download the file").click()
    assert download.value.path().read_text() == 'n,who\n"2,Di\n'
    dialog.locator("input[type=file]").set_input_files(server.write("mended.csv", "n,who\n2,Di\n"))
    button(dialog, "Save the correction").click()
    expect(table.get_by_text("corrected")).to_have_count(2)

    apply("n >= 0")
    operator = visit("/errors", "operator", dark=True, width=800)
    expect(operator.get_by_text("3 rejects.")).to_be_visible()
    expect(operator.get_by_label("Show cells")).to_have_count(0)
    assert serious_findings(operator) == []
    button(operator, "Replay all").click()
    button(operator.get_by_role("dialog"), "Replay").click()
    expect(operator.get_by_role("heading", name="Runs")).to_be_visible()
    server.ended("mediate", 7)
    written = [server.read(f"out/{name}") for name in sorted(os.listdir(server.folder / "out"))]
    assert written[1:] == ["n,who\n0,<b>Bo</b>\n3,Cy\n", "n,who\n2,Di\n"]
    operator.goto("/errors?state=replayed")
    expect(operator.get_by_text("3 rejects.")).to_be_visible()


def test_new_rejects_appear_on_the_open_page(server, visit):
    server.write("late.csv", "n\n0\n")
    check = {"uses": "validate", "with": {"rules": {"positive": "n > 0"}}, "on_error": "reject"}
    server.apply({"name": "late", "steps": [{"uses": "read", "with": {"path": "late.csv"}}, check]})
    page = visit("/errors?workflow=late", "operator")
    expect(page.get_by_text("No rejects match")).to_be_visible()
    server.client.run("late", wait=True)
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")  # Or else it looks within ten seconds.
    expect(page.get_by_text("1 reject.")).to_be_visible()
