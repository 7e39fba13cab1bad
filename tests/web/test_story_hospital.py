"""docs/tutorials/hospital.md in the browser."""

import csv
import re
import signal
from collections import Counter
from operator import itemgetter

import pytest
from browsing import apply_files, choose, confirm, downloaded, go, link, press, run_status, set_secret
from dataspaces import started
from lab_page import button, field, node, save
from playwright.sync_api import expect
from support import ROOT
from tables import act

EXAMPLE = ROOT / "examples/dataspace"
PATIENTS = ROOT / "examples/anonymise/patients.csv"
COLUMNS = ["patient", "age", "sex", "postcode", "admitted", "diagnosis"]
QUASI_IDENTIFIERS = ["age", "sex", "postcode", "admitted"]
KEY = "a key for the pseudonyms of the story"


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    with started(tmp_path_factory.mktemp("space")) as space:
        yield space


@pytest.fixture(scope="module")
def server(space):
    return space.hospital


def test_only_anonymised_and_approved_rows_leave(space, visit, password):
    hospital = space.hospital
    hospital.write("patients.csv", PATIENTS.read_text())
    admin = visit("/", outage=True)
    steward = invite(admin, visit, password)
    register_the_file(admin, visit)
    draw_the_release(steward)
    try_it_out(steward)
    university, formatter = (visit("/", on=each, outage=True) for each in (space.university, space.formatter))
    offer_and_agree(admin, university, formatter)

    first = release_through_a_crash_and_a_stall(space, university, steward)
    second = release_after_a_careless_edit(formatter, steward, admin)
    for rows, count in ((first, 200), (second, 100)):
        assert (len(rows), list(rows[0])) == (count, COLUMNS)
        assert min(Counter(map(itemgetter(*QUASI_IDENTIFIERS), rows)).values()) >= 10
    assert {row["admitted"] for row in first} == {"FY/2026"}
    assert len({row["patient"] for row in first + second}) == 300

    release_nothing(hospital, university, admin)
    revoke_and_account(admin, university)
    assert not any(value in hospital.read("server.log") for value in (KEY, "patient1@example.org", "85073003328"))


def rows_of(page, download):
    return list(csv.DictReader(downloaded(page, download).read_text().splitlines()))


def enter(page, name, *values):
    for value in values:
        field(page, name).fill(value)
        field(page, name).press("Enter")
    page.keyboard.press("Escape")


def order(page, contract):
    go(page, "Sharing", "Contracts")
    link(page, contract).click()
    button(page, "Consume").click()
    confirm(page, "Order the data")


def approve(steward, consumer):
    go(steward, "Monitor", "Approvals")
    question = steward.get_by_role("region", name="Approval of release").filter(has_text=consumer)
    expect(question.get_by_role("group", name="k-anonymity")).to_be_visible()
    button(question, "Approve").click()
    expect(question).to_have_count(0)


def transfer_status(page):
    return page.get_by_role("status", name="Status of the transfer")


def invite(admin, visit, password):
    go(admin, "Admin", "Users")
    button(admin, "New user").click()
    admin.get_by_role("textbox", name="Name").fill("steward")
    admin.get_by_role("radio", name="designer").check()
    press(admin, "Add user")
    steward = visit(admin.get_by_label("One-time link").input_value(), None, outage=True)
    confirm(admin, "Done")
    for label in ("Choose a password", "Repeat it"):
        steward.get_by_label(label).fill(password)
    button(steward, "Log in").click()
    return steward


def register_the_file(admin, visit):
    set_secret(admin, "pseudonym_key", KEY)
    go(admin, "Library", "Resources")
    button(admin, "New resource").click()
    admin.get_by_role("dialog").get_by_role("textbox", name="Name").first.fill("patients")
    admin.get_by_role("dialog").get_by_label("path", exact=True).fill("patients.csv")
    confirm(admin, "Save")
    link(admin, "patients").click()
    button(admin, "Preview rows").click()
    expect(admin.get_by_role("cell", name="000001")).to_be_visible()
    expect(admin.get_by_text("20 of 200 rows")).to_be_visible()

    viewer = visit("/resources/patients", "viewer")
    expect(viewer.get_by_role("cell", name="patients.csv")).to_be_visible()
    expect(button(viewer, "Preview rows")).to_have_count(0)
    viewer.close()


def draw_the_release(page):
    go(page, "Library", "Workflows")
    button(page, "New workflow").click()
    page.get_by_role("textbox", name="Name").fill("release")

    def add(service):
        button(page.get_by_role("region", name="Palette"), service).click()
        expect(page.get_by_role("heading", name=service, exact=True)).to_be_visible()

    add("input")
    add("select")
    enter(page, "columns", *COLUMNS)
    add("pseudonymise")
    expect(page.get_by_role("region", name="Settings").get_by_text("This is not anonymisation.")).to_be_visible()
    enter(page, "columns", "patient")
    field(page, "key").click()
    page.get_by_role("option", name="${secrets.pseudonym_key}").click()
    add("derive")
    field(page, "columns key 1").fill("admitted")
    field(page, "columns value 1").fill("date_trunc('year', admitted)")
    add("anonymise")
    enter(page, "quasi_identifiers", *QUASI_IDENTIFIERS)
    field(page, "k").fill("10")
    page.get_by_role("button", name="More settings").click()
    enter(page, "as_text", "postcode")
    enter(page, "sensitive", "diagnosis")
    enter(page, "person", "patient")
    enter(page, "keep", "patient")
    add("approve")
    add("output")
    save(page, 1)


def try_it_out(page):
    def start(dry_run):
        button(page, "Run").click()
        page.get_by_role("dialog").locator("input[type=file]").set_input_files(PATIENTS)
        page.get_by_label("Dry run").set_checked(dry_run)
        confirm(page, "Start run")

    start(dry_run=True)
    outcome = page.get_by_role("region", name="Run", exact=True)
    expect(outcome).to_contain_text(re.compile("k = 10, 0 rows suppressed, .* lost. Not protected: patient"))
    expect(outcome.locator("a[download]")).to_have_count(0)
    start(dry_run=False)
    expect(outcome).to_contain_text("waiting")
    link(outcome, "Open the run").click()
    expect(page.get_by_text("You started this run, so someone else has to decide.")).to_be_visible()
    expect(button(page, "Approve")).to_have_count(0)
    button(page, "Cancel run").click()
    confirm(page, "Cancel it")
    expect(run_status(page)).to_have_text("cancelled")


def offer_and_agree(admin, university, formatter):
    go(admin, "Sharing", "Offerings")
    button(admin, "New offering").click()
    admin.get_by_role("textbox", name="Name", exact=True).fill("patients")
    choose(admin, "Resource", "patients")
    choose(admin, "Workflow", "release")
    button(admin, "Choose from a preview").click()
    for column in COLUMNS:
        admin.get_by_role("group", name="Columns in the preview").get_by_text(column, exact=True).click()
    confirm(admin, "Save")
    apply_files(admin, EXAMPLE / "patient_contracts.yaml")
    for contract, parties in (("admissions", (admin, formatter, university)), ("planning", (admin, formatter))):
        for page in parties:
            go(page, "Sharing", "Contracts")
            link(page, contract).click()
            button(page, "Review and sign").click()
            confirm(page, "Sign these terms")
        expect(page.get_by_role("status", name="State of the contract")).to_have_text("in force")


def release_through_a_crash_and_a_stall(space, university, steward):
    order(university, "admissions")
    expect(university.get_by_text("The snapshot is taken")).to_be_visible()
    head, *lines = PATIENTS.read_text().splitlines()
    replaced = [f"{head},national_id", *(f"{line},85073003328" for line in lines[:100])]
    space.hospital.write("new.csv", "\n".join(replaced)).replace(space.hospital.folder / "patients.csv")
    late = university.get_by_role("alert").first
    expect(late).to_contain_text(re.compile("hospital/patients is late.*It waits for approval"))

    space.hospital.down(signal.SIGKILL)
    space.formatter.down(signal.SIGKILL)
    space.hospital.up()
    approve(steward, "university")
    expect(late).to_contain_text("formatter/dates is late")
    space.formatter.up()
    expect(transfer_status(university)).to_have_text("completed", timeout=90_000)
    assert "admissions" in downloaded(university, "Download receipt").read_text()
    return rows_of(university, "Download the result")


def release_after_a_careless_edit(formatter, steward, admin):
    go(steward, "Library", "Workflows")
    link(steward, "release").click()
    node(steward, "anonymise").click()
    steward.keyboard.press("Delete")
    save(steward, 2)
    expect(steward.get_by_text("keeps its pinned version")).to_be_visible()
    go(admin, "Sharing", "Offerings")
    expect(admin.get_by_role("row", name="patients")).to_contain_text("Behind")
    order(formatter, "planning")
    approve(steward, "formatter")
    expect(transfer_status(formatter)).to_have_text("completed")
    return rows_of(formatter, "Download the result")


def release_nothing(hospital, university, admin):
    def refused():
        order(university, "admissions")
        expect(transfer_status(university)).to_have_text("failed")
        told = university.get_by_role("alert").first
        expect(told).to_have_text("hospital/patients could not prepare the data. Its node knows why.")
        expect(button(university, "Download the result")).to_have_count(0)

    hospital.write("patients.csv", "".join(PATIENTS.read_text().splitlines(keepends=True)[:10]))
    refused()
    go(admin, "Monitor", "Overview")
    expect(admin.get_by_role("table", name="Latest runs")).to_contain_text("k = 10 needs at least that many rows")
    hospital.write("patients.csv", PATIENTS.read_text())
    go(admin, "Library", "Workflows")
    act(admin, "release", "Delete")
    admin.get_by_label("Delete it anyway").check()
    confirm(admin, "Delete")
    refused()


def revoke_and_account(admin, university):
    go(admin, "Sharing", "Contracts")
    link(admin, "admissions").click()
    button(admin, "Revoke").click()
    confirm(admin, "Revoke")
    link(university, "Open contract").click()
    expect(university.get_by_role("status", name="State of the contract")).to_have_text("revoked")
    expect(button(university, "Consume")).to_have_count(0)
    go(admin, "Sharing", "Transfers")
    link(admin, "Who received what").click()
    expect(admin.get_by_role("table", name="releases").get_by_role("row", name="admissions")).to_contain_text("steward")
    releases = rows_of(admin, "Download CSV")
    assert {(each["consumer"], each["rows"]) for each in releases} >= {("formatter", "100"), ("university", "200")}
    assert all("workflow/release 1" in str(each) and "steward at" in str(each) for each in releases)
