"""A real Chromium on the module's server. A test fails on a console error, or a request to another host."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from towpath.views.access import Role

PASSWORD = "a password for the browser"
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser:
        yield browser


@pytest.fixture
def password():
    """That of every user whom `visit` logs in."""
    return PASSWORD


@pytest.fixture
def visit(browser, server):
    """`visit(path, role)` gives a page on which a user is logged in. The role None is nobody.

    With `outage`, the server may be away for a while. `on` names another server than the module's.
    """
    contexts, faults = [], []

    def note(message, outage):
        # The browser logs every refusal too, and tests provoke those.
        if (
            message.type == "error"
            and "the server responded with a status of 4" not in message.text
            and not (outage and "net::ERR_" in message.text)
        ):
            faults.append(message.text)

    def visit(path="/", role="admin", *, name=None, width=1280, height=800, dark=False, outage=False, on=server):
        options = {"viewport": {"width": width, "height": height}, "color_scheme": "dark" if dark else "light"}
        contexts.append(context := browser.new_context(base_url=on.url, reduced_motion="reduce", **options))
        if role:
            name = name or f"the-{role}"
            if name not in {user.name for user in on.client.users()}:
                on.client.create_user(name, Role(role), PASSWORD)
            assert context.request.post("/api/v1/login", data={"name": name, "password": PASSWORD}).ok
        page = context.new_page()
        page.on("console", lambda message: note(message, outage))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: on.url in request.url or faults.append(request.url))
        page.goto(path)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
