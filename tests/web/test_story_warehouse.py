"""docs/tutorials/warehouse.md in the browser."""

import csv
import re
import shutil
import time
from contextlib import closing

from browsing import apply_files, check_files, confirm, downloaded, drawn, go, link, press, run_status, set_secret
from lab_page import button
from playwright.sync_api import expect
from serving import Server
from support import ROOT
from tables import act, row

EXAMPLE = ROOT / "examples/warehouse"
# Its night is half a day away, so that the clock starts no run of its own.
ENTITIES = (EXAMPLE / "warehouse.yaml").read_text().replace("0 3 *", f"0 {(time.gmtime().tm_hour + 12) % 24} *")
PASSPHRASE = "a passphrase for the backup"


def test_a_warehouse_is_filled_mended_backfilled_and_restored(server, visit, tmp_path):
    shutil.copy(EXAMPLE / "customers.csv", server.folder)
    page = visit("/")
    apply_after_a_typo_and_a_cycle(page, server)
    run_and_follow_the_lineage(page)
    retry_after_a_failed_check(page, server)
    backfill(page, server)
    share_a_load(page, server)
    move_to_production(page, server)
    backup = back_up(page)

    with closing(Server(tmp_path)) as clean:
        for name in ("customers.csv", "out/production.duckdb", ".towpath/refs.properties"):
            clean.write(name, (server.folder / name).read_bytes())
        clean.cli("restore", backup, stdin=PASSPHRASE)
        page = visit("/", name="restorer", on=clean.up())
        carry_on(page)
        page.close()
    revenue = csv.DictReader(clean.read("out/revenue.csv").splitlines())
    january = [each for each in revenue if each["day"] < "2026-02"]
    assert (len({each["day"] for each in january}), sum(int(each["orders"]) for each in january)) == (30, 30_000)


def run(page, workflow, status="completed"):
    go(page, "Library", "Workflows")
    button(page, f"Run {workflow}").click()
    press(page, "Start run")
    expect(run_status(page)).to_have_text(status)


def apply_after_a_typo_and_a_cycle(page, server):
    go(page, "Warehouse", "Entities")
    button(page, "Apply files").click()
    dialog = page.get_by_role("dialog")
    check_files(page, server.write("wrong.yaml", ENTITIES.replace("checks:", "chekcs:")))
    expect(dialog.get_by_role("alert")).to_contain_text("wrong.yaml:27: loads[0].chekcs")
    check_files(page, server.write("wrong.yaml", ENTITIES.replace("from range", "from shop_revenue, range")))
    expect(dialog.get_by_role("alert")).to_contain_text("shop_revenue → shop_orders → shop_revenue")
    check_files(page, server.write("warehouse.yaml", ENTITIES))
    expect(dialog).to_contain_text("shop_orders: selects this schedule")
    expect(dialog).to_contain_text("shop_revenue: reads shop_customers")
    confirm(page, "Apply")
    expect(row(page, "shop_revenue")).to_contain_text("shop_nightly")


def run_and_follow_the_lineage(page):
    run(page, "shop_nightly")
    drawn(page, "shop_orders").click()
    expect(page.get_by_role("region", name="Step shop_orders")).to_contain_text("1000")
    go(page, "Warehouse", "Entities")
    link(page, "shop_orders").click()
    selection = page.get_by_role("region", name="Selection")
    expect(selection.get_by_role("region", name="Upstream")).to_contain_text("shop_nightly")
    expect(selection.get_by_role("region", name="Downstream")).to_contain_text("shop_revenue")


def retry_after_a_failed_check(page, server):
    customers = server.read("customers.csv")
    server.write("customers.csv", customers + "005,FR,2026-09-01\n")
    run(page, "shop_nightly", "failed")
    expect(page.get_by_role("alert")).to_contain_text("2 rows share their 'id' with another. The table is as it was.")
    expect(drawn(page, "completed shop_orders")).to_be_visible()
    drawn(page, "skipped shop_revenue").click()
    expect(page.get_by_role("note")).to_have_text("It follows 'shop_customers', which failed.")
    server.write("customers.csv", customers + "006,FR,2026-09-01\n")
    button(page, "Retry").click()
    expect(run_status(page)).to_have_text("completed")
    expect(drawn(page, "shop_orders")).to_contain_text("reused")


def backfill(page, server):
    go(page, "Warehouse", "Schedules")
    expect(row(page, "shop_nightly")).to_contain_text("completed")
    act(page, "shop_nightly", "Backfill")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("From").fill("2026-01-01")
    dialog.get_by_label("Until").fill("2026-01-31")
    dialog.get_by_label("At a time").fill("2")
    expect(dialog.get_by_role("status")).to_contain_text("30 of 30 ticks would run")
    confirm(page, "Start the backfill")
    for count in range(4, 34):  # One wait's patience may not do for all thirty.
        server.ended("shop_nightly", count)
    last = page.get_by_role("table", name="Runs").get_by_role("row").filter(has_text=re.compile("Jan 30|1/30/2026"))
    expect(last).to_contain_text("completed")


def share_a_load(page, server):
    go(page, "Warehouse", "Schedules")
    button(page, "New schedule").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox", name="Name").fill("shop_yearly")
    dialog.get_by_label("cron", exact=True).fill("0 0 29 2 *")
    confirm(page, "Save")
    go(page, "Warehouse", "Entities")
    button(page, "Edit shop_customers").click()
    dialog.get_by_label("schedule", exact=True).first.fill("shop_yearly")
    page.get_by_role("option", name="shop_yearly").click()
    button(dialog, "Preview the workflows").click()
    expect(dialog).to_contain_text("shop_yearly would be created")
    confirm(page, "Save")
    expect(row(page, "shop_revenue")).to_contain_text("shop_nightly, shop_yearly")
    nightly = server.client.run("shop_nightly")
    run(page, "shop_yearly")
    expect(drawn(page, "completed shop_revenue")).to_be_visible()
    assert server.client.status(nightly.id, wait=True).status == "completed"


def move_to_production(page, server):
    server.write(".towpath/refs.properties", "database = out/shop.duckdb")
    apply_files(page, server.write("warehouse.yaml", ENTITIES.replace("out/shop.duckdb", "${refs.database}")))
    run(page, "shop_report")  # It makes the loads let go of the file, which is then whole.
    shutil.copy(server.folder / "out/shop.duckdb", server.folder / "out/production.duckdb")
    server.write(".towpath/refs.properties", "database = out/production.duckdb")
    go(page, "Library", "References")
    expect(page.get_by_role("row", name="database")).to_contain_text("out/production.duckdb")
    run(page, "shop_nightly")
    page.get_by_role("tab", name="Details").click()
    expect(page.get_by_role("heading", name="External references").locator("..")).to_contain_text("production.duckdb")
    run(page, "shop_report")


def back_up(page):
    set_secret(page, "database_password", "a password of the database")
    go(page, "Admin", "Maintenance")
    button(page, "Make a backup").click()
    for label in ("Passphrase", "Repeat it"):
        page.get_by_role("dialog").get_by_label(label).first.fill(PASSPHRASE)
    confirm(page, "Back up")
    return downloaded(page, re.compile("^Download"))


def carry_on(page):
    go(page, "Admin", "Maintenance")
    expect(page.get_by_role("table", name="Checks")).to_contain_text("It opens all that the store has sealed.")
    button(page, "Release the-admin").click()
    confirm(page, "Release")
    go(page, "Admin", "Secrets")
    expect(row(page, "database_password")).to_be_visible()
    run(page, "shop_nightly")
    link(page, "All its runs").click()
    history = page.get_by_role("table", name="Runs")
    expect(history).to_contain_text("backfill")
    expect(history).not_to_contain_text("cron")
    run(page, "shop_report")
