"""Getting about the web app as a person does: by its links and buttons, and never by typing an address."""

import re

from lab_page import button
from playwright.sync_api import expect


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def go(page, section, entry):
    navigation = page.get_by_role("navigation")
    heading = navigation.get_by_role("button", name=re.compile(f"^{section}"))
    if heading.get_attribute("aria-expanded") == "false":
        heading.click()
    navigation.get_by_role("link", name=entry).click()
    expect(page.get_by_role("heading", name=entry, exact=True, level=1)).to_be_visible()


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def press(page, name):
    button(page.get_by_role("dialog").last, name).click()


def confirm(page, name):
    """Presses the button that ends a dialog, and waits until that has worked."""
    dialogs = page.get_by_role("dialog")
    button(dialogs, name).click()
    expect(dialogs).to_have_count(0)


def check_files(page, *files):
    """In the dialog of **Apply files**."""
    chooser = page.get_by_role("dialog").locator("input[type=file]")
    chooser.set_input_files([])
    chooser.set_input_files(files)
    press(page, "Check")


def apply_files(page, *files):
    go(page, "Library", "Workflows")
    button(page, "Apply files").click()
    check_files(page, *files)
    confirm(page, "Apply")


def set_secret(page, name, value):
    go(page, "Admin", "Secrets")
    button(page, "New secret").click()
    page.get_by_role("textbox", name="Name").fill(name)
    page.get_by_role("textbox", name="Value").fill(value)
    confirm(page, "Save")


def run_status(page):
    return page.get_by_role("status", name="Status of the run")


def drawn(page, step):
    """A step in the graph of a run."""
    return page.get_by_role("region", name="Graph").get_by_role("button", name=step)


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name, exact=True).or_(link(page, name)).click()
    return download.value.path()
