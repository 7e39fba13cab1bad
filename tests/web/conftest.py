"""A real Chromium on the module's server. A test fails on a console error, or a request to another host."""

import shutil
from collections import defaultdict

import pytest
from playwright.sync_api import expect, sync_playwright

from towpath.views.access import Role

PASSWORD = "a password for the browser"
# The first is the same engine, without the windows and toolbars that the others draw for each context.
PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--process-per-site",
]
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as browser:
        yield browser


class Profiles:
    """Lends a module's tests browser contexts that remember nothing but the app's compiled files."""

    def __init__(self, browser):
        self._browser, self._free, self._lent, self._sessions = browser, defaultdict(list), [], {}

    def lend(self, url):
        if self._free[url]:
            context = self._free[url].pop()
        else:
            context = self._browser.new_context(base_url=url, reduced_motion="reduce")
            # It keeps alive the process that the context's pages share.
            context.new_page().goto("/healthz")
        self._lent.append((url, context))
        return context

    def log_in(self, context, server, name, role):
        """Once for as long as the session lasts, since a password is slow to check by design."""
        if cookies := self._sessions.get((server.url, name)):
            context.add_cookies(cookies)
            if context.request.get("/api/v1/login").json():
                return
            context.clear_cookies()
        if name not in {user.name for user in server.client.users()}:
            server.client.create_user(name, Role(role), PASSWORD)
        assert context.request.post("/api/v1/login", data={"name": name, "password": PASSWORD}).ok
        self._sessions[server.url, name] = context.cookies()

    def take_back(self):
        while self._lent:
            url, context = self._lent.pop()
            keeper, *pages = context.pages
            for page in pages:
                page.close()
            keeper.evaluate("localStorage.clear()")
            context.clear_cookies()
            context.clear_permissions()
            self._free[url].append(context)


@pytest.fixture(scope="module")
def profiles(browser):
    return Profiles(browser)


@pytest.fixture
def password():
    """That of every user whom `visit` logs in."""
    return PASSWORD


@pytest.fixture
def visit(profiles, server):
    """`visit(path, role)` gives a page on which a user is logged in. The role None is nobody.

    With `outage`, the server may be away for a while. `on` names another server than the module's.
    """
    faults = []

    def note(message, outage):
        # The browser logs every refusal too, and tests provoke those.
        if (
            message.type == "error"
            and "the server responded with a status of 4" not in message.text
            and not (outage and "net::ERR_" in message.text)
        ):
            faults.append(message.text)

    def visit(path="/", role="admin", *, name=None, width=1280, height=800, dark=False, outage=False, on=server):
        context = profiles.lend(on.url)
        if role:
            profiles.log_in(context, on, name or f"the-{role}", role)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme="dark" if dark else "light")
        page.on("console", lambda message: note(message, outage))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: on.url in request.url or faults.append(request.url))
        page.goto(path)
        return page

    yield visit
    profiles.take_back()
    assert faults == []
