"""From `make serve` to a run that outlasts a restart."""

import re
import shlex
import shutil
import signal
import subprocess
from contextlib import closing

import pytest
from lab_page import button
from playwright.sync_api import expect
from serving import Server
from support import ROOT, eventually, own

from towpath.client import Client


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Set up by the Makefile's own commands, with no token to begin with."""
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=shutil.ignore_patterns("out", ".*"))
    show_only = ["make", "--dry-run", "--no-print-directory", "--assume-old=web", "serve"]
    recipe = subprocess.run(show_only, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    *preparations, last = (shlex.split(line)[1:] for line in recipe.splitlines())
    assert last == ["serve"]
    with closing(Server(folder, env={"TOWPATH_ADMIN_TOKEN": ""})) as server:
        for arguments in preparations:
            server.cli(*arguments)
        server.up().client.transport.close()
        server.client = Client(server.url, server.cli("token", "create", "tests", "--role", "admin").stdout.strip())
        yield server


def status(page):
    return page.get_by_role("status", name="Status of the run")


def test_the_printed_link_leads_to_the_examples_and_a_dry_run_publishes_nothing(server, visit):
    link = eventually(lambda: re.search(r"one-time link:\n(\S+)", server.read("server.log")))[1]
    page = visit(link, None)
    for password in page.locator("input[type=password]").first, page.locator("input[type=password]").last:
        password.fill("a password of my own")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Workflows", exact=True).click()
    button(page, "Run report").click()
    page.get_by_role("checkbox", name="Dry run").check()
    button(page, "Start run").click()
    expect(status(page)).to_have_text("completed")
    expect(page.get_by_text("dry run", exact=True)).to_be_visible()
    assert not (server.folder / "examples/report/out/by_country.csv").exists()


def test_a_run_s_page_reconnects_after_a_restart(server, visit):
    server.apply({"name": "lasting", "steps": [own("note", timeout="1m"), own("gate")]})
    run = server.client.run("lasting")
    server.reached()
    page = visit(f"/runs/{run.id}", "viewer", outage=True)
    expect(status(page)).to_have_text("running")
    server.down(signal.SIGKILL)
    expect(page.get_by_role("alert")).to_be_visible()
    server.write("gate", "")
    server.up()
    expect(status(page)).to_have_text("completed")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(page.get_by_text(f"{len(server.log(run).splitlines())} lines")).to_be_visible()
