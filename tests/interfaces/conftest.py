from contextlib import ExitStack, closing
from functools import cache

import pytest
from harness import NotInstalled, server_for
from proxy import Proxy
from site_under_test import Site


@pytest.fixture(scope="session")
def started():
    """Gives an interface's server, and starts it the first time."""
    with ExitStack() as servers:

        @cache
        def start(name):
            try:
                return servers.enter_context(server_for(name))
            except NotInstalled as error:
                pytest.skip(str(error))

        yield start


@pytest.fixture
def site(interface, started, project):
    return Site(started(interface), project)


@pytest.fixture
def proxy(site):
    """It stands between Towpath and the site's server."""
    with closing(Proxy(site.remote.port)) as proxy:
        site.through(proxy)
        site.remote.proxy = proxy
        yield proxy
        site.remote.proxy = None


def pytest_generate_tests(metafunc):
    """A module names its `INTERFACES`. A test that a server is exempt from is left out, as a skip would fail in CI."""
    if "interface" in metafunc.fixturenames:
        names = [
            name for name in metafunc.module.INTERFACES if metafunc.function.__name__ not in server_for(name).exempt
        ]
        metafunc.parametrize("interface", [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names])
