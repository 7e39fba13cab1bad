"""docs/tutorials/mediation.md in the browser."""

import json
import re
import runpy
import shutil
import signal
import threading
import zlib
from contextlib import closing, contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from browsing import apply_files, confirm, drawn, go, link, press, run_status, set_secret
from deploying import TOKEN, Endpoint
from lab_page import button, field, node, save
from playwright.sync_api import expect
from serving import Server
from support import ROOT, eventually
from tables import act, row

EXAMPLES = ROOT / "examples"
CALLS = runpy.run_path(EXAMPLES / "mediation/switch.py")["calls"]
INBOX = "files/s7/inbox"
# While the file `hold_POINT` exists, a worker stands still at that point of a collection.
HOLD = """
import os, sys, time

def hold(event, arguments):
    path = str(arguments[0]) if event in ("open", "os.rename") else ""
    if event == "open" and ".towpath-" in path:
        point = "writing"
    elif event == "os.rename" and "/inbox/" in path:
        point = "archiving"
    else:
        return
    while os.path.exists(flag := os.path.join(os.environ["HOLDS"], f"hold_{point}")):
        open(f"{flag}.reached", "w").close()
        time.sleep(0.01)

sys.addaudithook(hold)
"""


@pytest.fixture
def server(tmp_path):
    with closing(Server(tmp_path, env={"PYTHONPATH": str(tmp_path / "hook"), "HOLDS": str(tmp_path)})) as server:
        server.write("hook/sitecustomize.py", HOLD)
        for folder in ("drive", INBOX):
            (tmp_path / folder).mkdir(parents=True)
        (tmp_path / "files/billing").symlink_to("../drive")
        yield server.up()


@pytest.fixture
def chat():
    """Where alerts go."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            chat.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as chat:
        chat.messages = []
        threading.Thread(target=chat.serve_forever, args=[0.01]).start()
        yield chat
        chat.shutdown()


def test_each_call_is_billed_once_whatever_breaks(server, visit, chat):
    page = visit("/", outage=True)
    make_forty_instances(page, server)
    upload_slowly_and_crash_twice(page, server)
    resend_a_file(page, server)
    fix_the_rule_mid_batch_and_replay(page, server)
    lose_billing(page, server)
    roll_back_and_suspend(page, server)
    fall_silent(page, chat)

    first, second, third, fourth, fifth = map(priced, range(1, 6))
    batches = [first[12:], second[12:], third[12:], first[:12], fourth, fifth[12:], []]
    assert [billed(server, sequence) for sequence in range(1, 8)] == batches
    assert len({message["id"] for message in chat.messages}) == 1


def calls(number):
    return CALLS(number, 100)


def priced(number):
    return [
        [line[1:13], line[13:28].strip(), line[28:43].strip(), f"{int(line[43:49]) * Decimal('0.0125')}"]
        for line in calls(number).splitlines()[:-1]
    ]


def billed(server, sequence):
    records = []
    for path in server.folder.glob(f"drive/s7_{sequence:06}_*.dat"):
        _, *lines, trailer = path.read_text().splitlines(keepends=True)
        assert trailer == f"T,{len(lines)},{zlib.crc32(''.join(lines).encode()):08X}\n"
        records += [line.strip().split(",")[1:] for line in lines]
    return sorted(records)


def send(server, number, name=None):
    server.write("sending", calls(number)).rename(server.folder / INBOX / (name or f"{number:05}.dat"))


@contextmanager
def holding(server, point):
    """Gives a function that waits until a worker stands at that point."""
    flag = server.write(f"hold_{point}", "")
    flag.with_suffix(".reached").unlink(missing_ok=True)
    try:
        yield lambda: server.reached(flag.name)
    finally:
        flag.unlink()


def open_runs(page):
    go(page, "Library", "Groups")
    link(page, "switches").click()
    act(page, "s7", "Runs")
    expect(page.get_by_role("heading", name="Runs of switches-s7")).to_be_visible()


def listed(page, table, text):
    return page.get_by_role("table", name=table).get_by_role("row").filter(has_text=text)


def collected(page, name):
    page.get_by_role("radiogroup", name="View").get_by_text("Files").click()
    return listed(page, "Files", name)


def open_the_workflow(page):
    go(page, "Library", "Workflows")
    link(page, "mediate").click()


def make_forty_instances(page, server):
    text = (EXAMPLES / "mediation/mediation.yaml").read_text().replace("digits: 6", "digits: 6\n      settle: 100ms")
    apply_files(page, server.write("mediation.yaml", text), EXAMPLES / "mediation/switches.yaml")
    go(page, "Library", "Groups")
    link(page, "switches").click()
    button(page, "Import CSV").click()
    table = server.write("switches.csv", "instance,switch\n" + "".join(f"s{n},s{n}\n" for n in range(1, 41)))
    page.locator("input[type=file]").set_input_files(table)
    page.get_by_label("Remove the rows that the file does not have").check()
    expect(page.get_by_role("dialog")).to_contain_text("2 would be removed")
    confirm(page, "Import")
    expect(page.get_by_role("status")).to_have_text("40 of 40")


def upload_slowly_and_crash_twice(page, server):
    with holding(server, "writing") as reached:
        with (server.folder / INBOX / "00001.dat").open("w") as upload:
            print(calls(1)[:1000], end="", file=upload, flush=True)
            open_runs(page)
            expect(listed(page, "Runs", "It waits until 00001.dat is whole.")).to_be_visible()
            upload.write(calls(1)[1000:])
        reached()
        expect(listed(page, "Runs", "00001.dat").filter(has_text="running").first).to_be_visible()
        server.down(signal.SIGKILL)
    assert billed(server, 1) == []

    with holding(server, "archiving") as reached:
        server.up()
        reached()
        expect(collected(page, "00001.dat")).to_contain_text("publishing")
        server.down(signal.SIGKILL)
        assert billed(server, 1) == priced(1)[12:]
        assert (server.folder / INBOX / "00001.dat").exists()

    send(server, 2)
    server.up()
    for number in (1, 2):
        expect(collected(page, f"0000{number}.dat")).to_contain_text(f"committed{number}")
    link(collected(page, "00001.dat"), "00001.dat").click()
    drawn(page, "plausible").click()
    counts = re.compile("Rows in100Rows out88.*Rejected12")
    expect(page.get_by_role("region", name="Step plausible")).to_contain_text(counts)


def resend_a_file(page, server):
    send(server, 2, "resent_00002.dat")
    link(page, "All its runs").click()
    expect(collected(page, "resent_00002.dat")).to_contain_text("duplicate")


def fix_the_rule_mid_batch_and_replay(page, server):
    with holding(server, "writing") as reached:
        send(server, 3)
        open_the_workflow(page)
        node(page, "plausible").click()
        field(page, "rules key 1").fill("a call lasts under a day")
        field(page, "rules value 1").fill("seconds < 86400")
        reached()
        save(page, 2)
    open_runs(page)
    expect(collected(page, "00003.dat")).to_contain_text("committed")
    link(collected(page, "00003.dat"), "00003.dat").click()
    expect(page.get_by_text("version 1", exact=True)).to_be_visible()
    expect(page.get_by_role("tab", name="Rejected rows (12)")).to_be_visible()

    go(page, "Monitor", "Errors")
    expect(page.get_by_text("36 rejects.")).to_be_visible()
    page.get_by_role("combobox", name="Source").fill("00001.dat")
    expect(page.get_by_text("12 rejects.")).to_be_visible()
    button(page, "Replay all").click()
    press(page, "Replay")
    expect(run_status(page)).to_have_text("completed")
    expect(page.get_by_text("version 2", exact=True)).to_be_visible()


def lose_billing(page, server):
    rate = Endpoint(server, "rate")
    call = {"id": "007", "plan": "gold", "seconds": 95}
    shutil.copy(EXAMPLES / "realtime/tariffs.csv", server.folder)
    text = (EXAMPLES / "realtime/rate.yaml").read_text().replace("9000", str(rate.port))
    set_secret(page, "rate_token", TOKEN)
    apply_files(page, server.write("rate.yaml", text.replace("out/charges.csv", "files/billing/live.csv")))
    button(page, "Deploy rate").click()
    press(page, "Deploy it")
    expect(run_status(page)).to_contain_text(re.compile("^healthy", re.IGNORECASE))
    assert rate.post(call) == (200, call | {"cents": 9.5})

    away = (server.folder / "drive").rename(server.folder / "away")
    send(server, 4)
    assert rate.post(call)[0] == 503
    expect(page.get_by_text("200: 1 · 503: 1")).to_be_visible()
    link(page, "See why in the log").click()
    expect(page.get_by_role("region", name="Log", exact=True)).to_contain_text("is a link to ../drive")
    go(page, "Monitor", "Overview")
    expect(listed(page, "Under way", "switches-s7")).to_contain_text("files/billing is a link to ../drive")
    assert (server.folder / INBOX / "00004.dat").exists()
    away.rename(server.folder / "drive")
    open_runs(page)
    eventually((server.folder / "files/s7/done/00004.dat").exists, 120)
    expect(collected(page, "00004.dat")).to_contain_text("committed")


def roll_back_and_suspend(page, server):
    go(page, "Library", "Workflows")
    act(page, "mediate", "Versions")
    button(page, "Roll back to version 1").click()
    press(page, "Roll back")
    expect(page.get_by_text("Version 3")).to_be_visible()
    page.keyboard.press("Escape")

    go(page, "Library", "Groups")
    link(page, "switches").click()
    button(page, "Settings").click()
    button(page, "Add suspension").click()
    page.get_by_role("group", name="suspension 1").get_by_label("until", exact=True).fill("2099-01-01T00:00")
    confirm(page, "Save")
    expect(row(page, "s7")).to_contain_text("2099-01-01")
    send(server, 5)
    act(page, "s7", "Runs")
    expect(listed(page, "Runs", "suspended until 2099-01-01")).to_be_visible()
    page.go_back()
    button(page, "Settings").click()
    button(page, "Remove suspension 1").click()
    confirm(page, "Save")
    act(page, "s7", "Runs")
    expect(collected(page, "00005.dat")).to_contain_text("committed")


def fall_silent(page, chat):
    go(page, "Admin", "Alerts")
    button(page, "New alert").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Name").fill("operations")
    dialog.get_by_label("workflows", exact=True).first.press_sequentially("switches-s8\n")
    dialog.get_by_label("webhook").fill(f"http://127.0.0.1:{chat.server_port}/")
    confirm(page, "Save")
    open_the_workflow(page)
    button(page, "Execution").click()
    field(page, "expect_every").fill("1s")
    save(page, 4)
    go(page, "Monitor", "Overview")
    expect(page.get_by_role("group", name="Late")).to_contain_text("40")
    go(page, "Admin", "Alerts")
    expect(listed(page, "Latest messages", "Nothing has started 'switches-s8' for 1s.")).to_contain_text("sent")
