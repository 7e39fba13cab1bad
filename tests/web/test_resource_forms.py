from accessibility import serious_findings
from lab_page import button, stored
from playwright.sync_api import expect


def test_a_connection_is_tested_before_and_after_saving(server, visit):
    server.write("here.csv", "a\n1\n")
    page = visit("/resources")
    button(page, "New resource").click()
    page.get_by_role("textbox", name="Name", exact=True).fill("here")
    button(page, "Test connection").click()
    expect(page.get_by_role("alert")).to_contain_text("path")
    page.get_by_label("path", exact=True).fill("here.csv")
    button(page, "Test connection").click()
    expect(page.get_by_text("Connected.")).to_be_visible()
    assert server.request("GET", "/definitions/resource/here").status_code == 404
    button(page, "Save").click()
    page.get_by_role("link", name="here").click()
    expect(page.get_by_role("region", name="Guarantee")).to_contain_text("A write replaces the file whole.")
    button(page, "Test connection").click()
    expect(page.get_by_text("Connected.")).to_be_visible()
    assert serious_findings(page) == []


def test_every_interface_shows_what_its_example_sets(server, visit):
    page = visit("/resources")
    button(page, "New resource").click()
    dialog = page.get_by_role("dialog")
    for name, schema in server.request("GET", "/interfaces").json().items():
        if dialog.get_by_role("combobox", name="Interface").input_value() != name:
            dialog.get_by_role("combobox", name="Interface").click()
            page.get_by_role("option", name=name, exact=True).click()
        for key in schema["x-example"]:
            expect(dialog.get_by_label(key, exact=True).first).to_be_visible()
        if name == "sftp":
            dialog.get_by_role("combobox", name="password").fill("in the clear")
            expect(dialog).to_contain_text("Do not type the secret itself")
            assert serious_findings(page) == []


def test_only_an_admin_tries_unsaved_settings(server):
    server.write("there.csv", "a\n1\n")
    body = {"document": {"name": "there", "interface": "file", "path": "there.csv"}}
    assert server.request("POST", "/resources/test", "designer", json=body).status_code == 403
    assert "there.csv" in server.request("POST", "/resources/test", json=body).json()["found"]


def test_only_the_switch_opens_a_resource_to_everyone(server, visit):
    server.apply({"kind": "resource", "name": "pay", "interface": "file", "path": "pay.csv", "allow": ["steward"]})
    page = visit("/resources/pay")
    button(page, "Edit").click()
    page.get_by_role("combobox", name="Who may use it").press("Backspace")
    expect(page.get_by_placeholder("Admins only")).to_be_visible()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert stored(server, "pay", "resource")["allow"] == []
    button(page, "Edit").click()
    page.get_by_role("switch", name="Everyone may use it").check()
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert "allow" not in stored(server, "pay", "resource")


def test_a_large_file_is_previewed_in_part_and_counted_on_request(server, visit):
    server.write("large.csv", "patient\n" + "000123\n" * 32_561)
    server.apply({"kind": "resource", "name": "large", "interface": "file", "path": "large.csv"})
    page = visit("/resources/large", "designer")
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_text("20 of more than 10,000 rows")).to_be_visible()
    page.get_by_role("button", name="Count all rows").click()
    expect(page.get_by_text("20 of 32,561 rows")).to_be_visible()
