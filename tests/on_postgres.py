"""`pytest -p on_postgres` gives every home of any test its store in PostgreSQL. Those that open store.db then fail."""

import pytest
from postgres_store import commands_on_postgres, shared_server

from towpath.home import Home


@pytest.fixture(scope="session", autouse=True)
def _homes_on_postgres():
    make = Home.__init__
    with pytest.MonkeyPatch.context() as patch, commands_on_postgres():
        patch.setattr(Home, "__init__", lambda home, path, url=None: make(home, path, url or shared_server().url(path)))
        yield
