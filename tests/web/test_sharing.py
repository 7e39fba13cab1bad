"""Sharing in the browser, on three real nodes and a newcomer."""

import csv
import json
import re
from pathlib import Path

import pytest
from accessibility import serious_findings
from dataspaces import DATES, DATES_HOP, held, started
from lab_page import button, stored
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    with started(tmp_path_factory.mktemp("space")) as space:
        yield space


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def stop(page, role):
    return page.get_by_role("list", name="Chain").get_by_role("listitem", name=role)


def state(page):
    return page.get_by_role("status", name="State of the contract")


def downloaded(page, name):
    with page.expect_download() as download:
        button(page, name).click()
    return Path(download.value.path())


def sign(page, opener="Review and sign"):
    button(page, opener).click()
    button(page, "Sign these terms").click()
    expect(page.get_by_role("dialog")).to_have_count(0)


def test_a_newcomer_names_itself_and_exchanges_documents(space, server, visit):
    page = visit("/catalogue")
    link(page, "Go to the partners").click()
    button(page, "Set identity").click()
    page.get_by_label("Name").fill("clinic")
    button(page, "Save").click()
    document = downloaded(page, "Download")

    button(page, "Add partner").click()
    page.get_by_label("Participant document").fill("kind: workflow")
    expect(page.get_by_text("This is not one participant document")).to_be_visible()
    hospital = space.hospital.client.identity()
    page.get_by_label("Participant document").fill(json.dumps(hospital))
    expect(page.get_by_role("group", name="The partner")).to_contain_text(hospital["key"])
    assert serious_findings(page) == []
    button(page, "Trust this key").click()
    row = page.get_by_role("row", name="hospital")
    expect(row).to_contain_text("Unreachable")

    other = visit("/partners", on=space.hospital)
    button(other, "Add partner").click()
    other.locator("input[type=file]").set_input_files(document)
    button(other, "Trust this key").click()
    expect(other.get_by_role("row", name="clinic")).to_contain_text("Reachable")
    button(page, "Check again").click()
    expect(row).to_contain_text("Reachable")
    assert serious_findings(other) == []


def test_an_offering_lists_its_columns_and_keeps_its_pin(space, visit):
    space.offer("people", [{"uses": "drop", "with": {"columns": ["name"]}}])
    page = visit("/offerings", on=space.hospital)
    button(page, "New offering").click()
    page.get_by_role("textbox", name="Name", exact=True).fill("contacts")
    choose(page, "Resource", "people")
    choose(page, "Workflow", "people")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("may leave")
    button(page, "Choose from a preview").click()
    offered = page.get_by_role("group", name="Columns in the preview").locator("label")
    expect(offered).to_have_text(["id", "email", "createdAt"])
    offered.first.click()
    assert serious_findings(page) == []
    button(page, "Save").click()
    expect(page.get_by_role("row", name="contacts")).to_contain_text("Current")
    assert stored(space.hospital, "contacts", "offering")["columns"] == ["id"]

    space.hospital.apply({"name": "people", "steps": [{"uses": "input"}, {"uses": "output"}]})
    page.reload()
    expect(page.get_by_role("row", name="contacts")).to_contain_text("Behind")
    assert serious_findings(page) == []
    link(page, "contacts").click()
    expect(page.get_by_role("group", name="Differences")).to_contain_text("drop")
    assert serious_findings(page) == []
    button(page, "Move the pin").click()
    button(page.get_by_role("dialog"), "Move the pin").click()
    expect(page.get_by_role("row", name="workflow people")).to_contain_text("version 2version 2")


def test_a_chain_is_built_signed_and_watched(space, visit):
    space.offer("customers", columns=["id", "createdAt"], description="Our <b>customers</b>")
    space.process("checks", [held("checks-go")])
    page = visit("/catalogue", on=space.university)
    card = page.get_by_role("article", name="hospital/customers")
    expect(card).to_contain_text("Our <b>customers</b>")
    assert serious_findings(page) == []
    link(card, "Use in a contract").click()
    page.get_by_role("textbox", name="Name", exact=True).fill("study")
    choose(page, "Add a hop", "formatter/checks")
    choose(page, "Add a hop", "formatter/dates")
    button(page, "Move hop 2 earlier").click()
    expect(stop(page, "Hop 1")).to_contain_text("formatter/datesMistake")
    hop = page.get_by_role("group", name="Settings of hop 1")
    hop.get_by_label("inputFormat", exact=True).fill(DATES["inputFormat"])
    hop.get_by_label("fields", exact=True).first.fill("createdAt")
    page.keyboard.press("Enter")
    expect(hop.get_by_role("alert")).to_contain_text("outputFormat")
    expect(button(page, "Propose")).to_be_disabled()
    assert serious_findings(page) == []
    hop.get_by_label("outputFormat", exact=True).fill(DATES["outputFormat"])
    page.get_by_label("Purpose").fill("How long customers stay")
    page.get_by_label("Valid until").fill("2099-12-31")
    page.get_by_label("Use limit").fill("12")
    page.get_by_label("Warning").fill("1s")
    button(page, "Propose").click()
    sign(page)
    assert stored(space.university, "study", "contract")["chain"] == [DATES_HOP, {"offering": "formatter/checks"}]

    hospital = visit("/", on=space.hospital, dark=True)
    expect(hospital.get_by_role("group", name="Contracts")).to_contain_text("1")
    assert serious_findings(hospital) == []
    button(hospital, "Sharing 1").click()
    link(hospital, "Contracts 1").click()
    expect(hospital.get_by_role("row", name="study")).to_contain_text("1 of 3")
    assert serious_findings(hospital) == []
    link(hospital, "study").click()
    button(hospital, "Review and sign").click()
    for term in (space.formatter.client.identity()["key"], "id, createdAt", "dd/MM/yyyy", "2099-12-31"):
        expect(hospital.get_by_role("dialog")).to_contain_text(term)
    assert serious_findings(hospital) == []
    button(hospital, "Sign these terms").click()
    formatter = visit("/contracts/study", on=space.formatter)
    sign(formatter)
    expect(state(page)).to_have_text("in force")
    expect(button(formatter, "Consume")).to_have_count(0)

    button(page, "Consume").click()
    button(page, "Order the data").click()
    expect(page.get_by_role("alert").first).to_contain_text("formatter/checks is late")
    expect(stop(page, "Hop 2")).to_contain_text("Late")
    expect(stop(page, "Provider")).to_contain_text("completed")
    assert serious_findings(page) == []
    space.formatter.write("checks-go", "")
    expect(page.get_by_role("status", name="Status of the transfer")).to_have_text("completed")
    assert downloaded(page, "Download the result").read_text() == "id,createdAt\n007,31/01/2027\n008,01/12/2026\n"
    assert "study" in downloaded(page, "Download receipt").read_text()

    link(hospital, "Transfers").click()
    expect(hospital.get_by_role("row", name="study")).to_contain_text("completed")
    assert serious_findings(hospital) == []
    link(hospital, "Who received what").click()
    (release,) = csv.DictReader(downloaded(hospital, "Download CSV").read_text().splitlines())
    assert (release["consumer"], release["rows"]) == ("university", "2")
    assert serious_findings(hospital) == []
    link(hospital, release["transfer"]).click()
    link(hospital, "Open its run").click()
    link(hospital, "Its transfer").click()
    expect(hospital).to_have_url(re.compile(f"/transfers/{release['transfer']}$"))


def test_a_changed_chain_is_signed_again_and_then_revoked(space, visit):
    space.offer("visits")
    space.agree("visits", chain=[space.process("copy"), DATES_HOP])
    page = visit("/contracts/visits", on=space.university)
    link(page, "Change").click()
    expect(page.get_by_text("all parties must sign again")).to_be_visible()
    button(page, "Remove hop 1").click()
    page.get_by_label("outputFormat", exact=True).fill("yyyy")
    button(page, "Propose the change").click()
    expect(state(page)).to_have_text("proposed")
    sign(page)

    hospital = visit("/contracts/visits", on=space.hospital)
    expect(hospital.get_by_role("group", name="Differences")).to_contain_text("formatter/copy")
    assert serious_findings(hospital) == []
    sign(hospital, "Review and sign the change")
    space.sign("formatter", "visits", "university")
    assert space.text(space.consume("visits", format="csv")).endswith(",2026\n")

    expect(state(page)).to_have_text("in force")
    button(page, "Actions for visits").click()
    page.get_by_role("menuitem", name="New pull address").click()
    button(page, "Create").click()
    expect(page.get_by_role("textbox", name="Pull address")).to_have_value(re.compile(r"/pull/visits\.csv\?token="))
    button(page, "Done").click()

    viewer = visit("/contracts/visits", "viewer", on=space.university)
    expect(state(viewer)).to_have_text("in force")
    expect(viewer.get_by_role("main").get_by_role("button")).to_have_count(1)  # Its versions.
    button(hospital, "Revoke").click()
    button(hospital.get_by_role("dialog"), "Revoke").click()
    expect(state(page)).to_have_text("revoked")
    expect(button(page, "Consume")).to_have_count(0)


def test_a_transfer_awaits_approval_and_feeds_a_workflow(space, visit):
    space.offer("cases", [{"uses": "approve"}])
    space.agree("cases")
    space.university.apply({"name": "keep", "steps": [{"uses": "input"}, {"uses": "write", "with": {"path": "k.csv"}}]})
    page = visit("/contracts/cases", "operator", on=space.university)
    button(page, "Consume").click()
    page.get_by_text("Feed a workflow").click()
    choose(page, "Workflow", "keep")
    button(page, "Order the data").click()
    expect(stop(page, "Provider")).to_contain_text("waiting")

    steward = visit(page.url.removeprefix(space.university.url), "designer", on=space.hospital)
    link(steward, "Open its approval").click()
    expect(steward.get_by_role("alert").first).to_have_text("It waits for someone else to approve.")
    button(steward, "Approve").click()
    link(stop(page, "Consumer"), "Open its run").click()
    expect(page.get_by_role("status", name="Status of the run")).to_have_text("completed")
    assert "007" in space.university.read("k.csv")


def test_a_transfer_is_cancelled_and_a_proposal_dismissed(space, visit):
    space.offer("stays", [{"uses": "approve"}])
    space.agree("stays", chain=[DATES_HOP])
    page = visit("/contracts/stays", on=space.university)
    button(page, "Consume").click()
    button(page, "Order the data").click()
    button(page, "Cancel transfer").click()
    button(page, "End it").click()
    expect(page.get_by_text("university has cancelled it").first).to_be_visible()

    link(page, "Open contract").click()
    link(page, "Change").click()
    page.get_by_label("outputFormat", exact=True).fill("yyyy")
    button(page, "Propose the change").click()
    sign(page)
    hospital = visit("/contracts/stays", on=space.hospital)
    button(hospital, "Dismiss").click()
    expect(hospital.get_by_role("region", name="Proposed changes")).to_have_count(0)
    expect(state(hospital)).not_to_have_text("revoked")
