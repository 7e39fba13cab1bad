import re

import pytest
from accessibility import serious_findings
from playwright.sync_api import expect
from support import eventually

PASSWORD = "a password that is long enough"


def test_the_first_link_logging_out_and_coming_back_to_an_address(server, visit):
    page = visit(eventually(lambda: re.search(r"/login#\S+", server.read("server.log")))[0], None)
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
    expect(page.get_by_role("button", name="Admin")).to_have_count(0)
    assert serious_findings(page) == []


def test_the_menu_fits_a_low_screen_and_makes_way_on_a_narrow_one(visit):
    page = visit("/admin/audit", height=720)
    menu = page.get_by_role("navigation", name="Main")
    expect(menu.get_by_role("link", name="Audit trail")).to_be_in_viewport(ratio=1)
    expect(menu.get_by_role("link", name="Partners")).to_have_count(0)
    page.set_viewport_size({"width": 390, "height": 720})
    expect(menu).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    menu.get_by_role("button", name="Sharing").click()
    assert serious_findings(page) == []
    menu.get_by_role("link", name="Partners").click()
    expect(menu).to_be_hidden()
    assert page.get_by_role("heading", name="Partners", exact=True).bounding_box()["x"] < 40


def test_the_menu_folds_together_with_the_change_of_page(visit):
    page = visit("/")
    page.get_by_role("button", name="Admin", exact=True).click()
    page.evaluate("""() => {
      const library = [...document.querySelectorAll("nav button")].find(each => each.textContent === "Library");
      new MutationObserver(() => {
        const current = document.querySelector("nav [aria-current=page]");
        if (current?.textContent === "Secrets") window.wasOpen ??= library.ariaExpanded;
      }).observe(document.body, {subtree: true, attributes: true});
    }""")
    page.get_by_role("link", name="Secrets").click()
    expect(page.get_by_role("heading", name="Secrets", exact=True)).to_be_visible()
    assert page.evaluate("window.wasOpen") == "false"
