import re

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect

PASSWORD = "a password that is long enough"


def test_the_first_link_logging_out_and_coming_back_to_an_address(server, visit):
    page = visit(re.search(r"/login#\S+", server.read("server.log"))[0], None)
    page.get_by_label("Choose a password").fill(PASSWORD)
    page.get_by_label("Repeat it").fill("another")
    expect(page.get_by_role("button", name="Log in")).to_be_disabled()
    page.get_by_label("Repeat it").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    page.get_by_role("button", name="admin admin").click()
    page.get_by_role("menuitem", name="Log out").click()
    page.wait_for_url("**/login")
    page.goto("/nowhere")
    page.get_by_label("Name").fill("admin")
    page.get_by_role("textbox", name="Password").fill("wrong")
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("alert")).to_contain_text("The name or the password is wrong.")
    assert serious_findings(page) == []
    page.get_by_role("textbox", name="Password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(page.get_by_role("heading", name="No such page")).to_be_visible()


@pytest.mark.parametrize("dark", [False, True])
def test_a_viewer_is_offered_no_administration(visit, dark):
    page = visit("/nowhere", "viewer", dark=dark)
    expect(page.get_by_role("link", name="Workflows")).to_be_visible()
    expect(page.get_by_role("link", name="Users")).to_have_count(0)
    assert serious_findings(page) == []
