import gc
import os
from contextlib import closing

import pytest
from hypothesis import settings
from serving import Server
from support import ROOT, Project

from towpath.cli.embedded import EmbeddedTransport
from towpath.client import Client
from towpath.home import Home

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """A node in the test's process, with real workers. Tests share it, since starting its workers takes a moment."""
    home = Home(tmp_path_factory.mktemp("home"))  # Tests find it by this name, which no other folder may have.
    home.create()
    with Client(transport=EmbeddedTransport(home)) as client:
        yield client


@pytest.fixture
def project(tmp_path, client):
    return Project(tmp_path, client)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Imports and tests stay until the end, so the collector need never look through them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a server or a browser go to one process, since each would otherwise start its own."""
    for item in items:
        defined = {name: found[-1] for name, found in item._fixtureinfo.name2fixturedefs.items() if name != "client"}
        scopes = {each.scope for each in defined.values() if each.func.__module__.partition(".")[0] != "_pytest"}
        if scopes - {"function"} and not item.get_closest_marker("xdist_group"):
            place = item.path.parent if scopes & {"package", "session"} else item.path
            item.add_marker(pytest.mark.xdist_group(str(place.relative_to(ROOT))))
    if hasattr(config, "workerinput"):
        items.sort(key=_is_brief)


def _is_brief(item):
    """xdist starts with the largest groups, and then keeps this order. A long test at the end would run alone."""
    return not (
        item.get_closest_marker("xdist_group") or "own_server" in item.fixturenames or "tutorial" in item.nodeid
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"In CI, a skip is a failure: {report.longrepr}"
    return report


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Shared by a module's tests, which give their definitions different names."""
    with closing(Server(tmp_path_factory.mktemp("server"))) as server:
        yield server.up()


@pytest.fixture
def own_server(tmp_path):
    """Not started yet."""
    with closing(Server(tmp_path)) as server:
        yield server
