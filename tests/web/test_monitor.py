import json
import re
import shutil

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect
from support import ROOT, own

from towpath.views.definitions import Source

HTML = "<img src=x onerror=alert(1)>"
CODE = """
from pathlib import Path

def gate(*, name: str, step: Step) -> None:
    step.log("at the gate")
    while not os.path.exists(name):
        time.sleep(0.01)

def needs(*, file: str, text: str, step: Step) -> None:
    step.log(text)
    if not os.path.exists(file):
        raise ValueError(text)

def chatter(*, step: Step) -> None:
    for number in range(6000):
        step.log(f"line {number}.")

def nothing() -> None: ...
"""


@pytest.fixture(scope="module", autouse=True)
def code(server):
    server.code(CODE)


@pytest.fixture(scope="module")
def report(server):
    example = ROOT / "examples/report"
    for file in ("orders.csv", "../prepare/customers.csv"):
        shutil.copy(example / file, server.folder)
    text = (example / "report.yaml").read_text().replace("../prepare/", "")
    server.client.apply([Source(text=text, code={"steps.py": (example / "steps.py").read_text()})])
    return server.client.run("report", wait=True)


def status(page):
    return page.get_by_role("status", name="Status of the run")


def node(page, name):
    return page.get_by_role("region", name="Graph").get_by_role("button", name=name)


@pytest.mark.parametrize("dark", [False, True])
def test_a_finished_run_from_its_graph_to_its_rejected_rows(server, visit, report, dark):
    page = visit(f"/runs/{report.id}", "designer", dark=dark)
    orders = next(step for step in report.steps if step.id == "orders")
    expect(page.get_by_label("Edge from orders to validate")).to_have_text(f"{orders.rows_out} rows")
    node(page, "completed validate").click()
    expect(page.get_by_role("region", name="Step validate")).to_contain_text("Rejected")
    assert serious_findings(page) == []
    page.get_by_role("tab", name="Timeline").click()
    expect(page.get_by_text("The bottleneck is")).to_be_visible()
    assert serious_findings(page) == []
    page.get_by_role("tab", name="Rejected rows").click()
    page.reload()
    rejected = server.rejects(report)
    expect(page.get_by_role("region", name="Step validate")).to_be_visible()
    expect(page.get_by_role("row")).to_have_count(1 + len(rejected))
    assert serious_findings(page) == []
    with page.expect_download() as download:
        page.get_by_role("button", name="Download all").click()
    assert list(map(json.loads, download.value.path().read_text().splitlines())) == rejected


def test_a_viewer_gets_neither_rows_nor_actions(visit, report):
    page = visit(f"/runs/{report.id}?tab=details", "viewer")
    expect(page.get_by_text("resource/orders")).to_be_visible()
    expect(page.get_by_role("tab")).to_have_text(["Graph", "Timeline", "Logs", "Details"])
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.goto("/runs/absent")
    expect(page.get_by_text("There is no run 'absent'")).to_be_visible()


def test_starting_a_run_with_every_type_of_parameter_and_downloading_its_result(server, visit):
    typed = {"string": "é", "number": "1.5", "integer": "3", "date": "2026-01-31", "list": "a, b", "object": "{"}
    params = {name: {"type": name} for name in (*typed, "boolean", "file")}
    params["choice"] = {"type": "choice", "choices": ["x", "y"], "default": "x"}
    server.apply({"name": "asking", "params": params, "steps": [{"uses": "input"}, {"uses": "output"}]})
    page = visit("/runs?workflow=asking", "designer")
    page.get_by_role("button", name="Run", exact=True).click()
    dialog = page.get_by_role("dialog")
    for name, text in typed.items():
        dialog.get_by_label(name).fill(text)
    dialog.get_by_label("boolean").select_option("false")
    dialog.get_by_label("choice").select_option("y")
    dialog.get_by_role("button", name="Start run").click()
    expect(dialog.get_by_text("Choose a file.")).to_have_count(2)
    for field in dialog.locator("input[type=file]").all():
        field.set_input_files({"name": "in.csv", "mimeType": "text/csv", "buffer": b"a\n1\n"})
    dialog.get_by_role("button", name="Start run").click()
    expect(dialog.get_by_label("object")).to_have_accessible_description(re.compile("must be JSON"))
    assert serious_findings(page) == []
    dialog.get_by_label("object").fill('{"k": 1}')
    dialog.get_by_role("button", name="Start run").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download output.csv").click()
    assert (download.value.suggested_filename, download.value.path().read_text()) == ("output.csv", "a\n1\n")
    (run,) = server.ended("asking")
    assert run.params.pop("file").endswith("in.csv")
    converted = {"number": 1.5, "integer": 3, "list": ["a", "b"], "object": {"k": 1}, "boolean": False, "choice": "y"}
    assert run.params == typed | converted
    server.client.delete_output(run.id, "output")
    page.get_by_role("button", name="Download output.csv").click()
    expect(page.get_by_text("This output has expired")).to_be_visible()


def test_a_failure_shows_first_and_as_text_and_is_retried(server, visit):
    steps = [own("nothing"), own("needs", settings={"file": "mended", "text": HTML})]
    server.apply({"name": "fragile", "steps": steps})
    run = server.client.run("fragile", wait=True)
    page = visit("/", "operator", dark=True)
    link = page.get_by_role("table", name="Failing").get_by_role("link", name=run.id)
    expect(link).to_be_visible()
    assert serious_findings(page) == []
    link.click()
    expect(page.get_by_role("alert")).to_contain_text("Step 'needs' failed")
    page.get_by_role("link", name="Show the step's log").click()
    expect(page.get_by_role("region", name="Log", exact=True)).to_contain_text(HTML)
    assert serious_findings(page) == []
    server.write("mended", "")
    page.get_by_role("button", name="Retry").click()
    expect(status(page)).to_have_text("completed")
    expect(node(page, "nothing")).to_contain_text("reused")
    page.get_by_role("link", name="All its runs").click()
    grid = page.get_by_role("region", name="Runs by steps")
    expect(grid.get_by_role("link", name="needs: completed")).to_be_visible()
    assert serious_findings(page) == []
    grid.get_by_role("link", name="needs: failed").click()
    expect(page).to_have_url(re.compile(f"/runs/{run.id}\\?step=needs"))


def test_following_a_run_into_its_sub_workflow_and_cancelling_it(server, visit):
    calling = [own("gate", settings={"name": "first"}), {"uses": "workflow", "with": {"name": "inner"}}]
    server.apply({"name": "inner", "steps": [own("gate", settings={"name": "never"})]})
    server.apply({"name": "outer", "steps": calling})
    page = visit(f"/runs/{server.client.run('outer').id}", "operator")
    expect(node(page, "running gate")).to_be_visible()
    expect(page.get_by_role("region", name="Log", exact=True)).to_contain_text("at the gate")
    server.write("first", "")
    expect(node(page, "completed gate")).to_be_visible()
    page.get_by_role("tab", name="Sub-workflows").click()
    page.get_by_role("table", name="Sub-workflows").get_by_role("link").first.click()
    page.get_by_role("link", name="Calling run").click()
    expect(page.get_by_role("heading", name="outer")).to_be_visible()
    page.get_by_role("button", name="Cancel run").click()
    page.get_by_role("button", name="Cancel it").click()
    expect(status(page)).to_have_text("cancelled")


def test_a_long_log_is_searched_whole_and_drawn_in_part(server, visit):
    server.apply({"name": "chatty", "steps": [own("chatter")]})
    page = visit(f"/runs/{server.client.run('chatty', wait=True).id}?tab=logs", "viewer")
    log = page.get_by_role("region", name="Log", exact=True)
    page.get_by_label("Follow").check()
    expect(log.get_by_text("line 5999.")).to_be_in_viewport()
    assert log.locator("[data-level]").count() < 100
    page.get_by_label("Search the log").fill("LINE 550")
    expect(log.locator("mark")).to_have_count(11)


def test_a_large_graph_is_drawn_in_part_and_any_step_can_be_found(server, visit):
    steps = [own("nothing", f"s{n}", after=[f"s{n // 2}"], when="false") for n in range(1, 150)]
    server.apply({"name": "large", "steps": [own("nothing", "s0"), *steps]})
    page = visit(f"/runs/{server.client.run('large', wait=True).id}", "viewer")
    expect(node(page, "s0")).to_be_in_viewport()
    expect(node(page, "s149")).to_have_count(0)
    page.get_by_placeholder("All steps").fill("s149")
    page.get_by_role("option", name="s149").click()
    expect(node(page, "s149")).to_be_in_viewport()
    page.get_by_role("region", name="Step s149").get_by_role("button", name="s74").click()
    expect(node(page, "s74")).to_be_in_viewport()
    page.get_by_role("img", name="Map of the graph").click(position={"x": 2, "y": 65})
    expect(node(page, "s0")).to_be_in_viewport()


def test_runs_are_filtered_and_paged_through_the_address(server, visit):
    server.apply({"name": "often", "steps": [own("nothing")]})
    oldest, *_ = [server.client.run("often", wait=True) for _ in range(26)]
    page = visit("/runs?workflow=often", "viewer")
    page.get_by_role("button", name="Older").click()
    expect(page.get_by_role("row")).to_have_text([re.compile("Status"), re.compile(oldest.id)])
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_text("No runs match")).to_be_visible()
    assert page.url.endswith("/runs?workflow=often&status=failed")
