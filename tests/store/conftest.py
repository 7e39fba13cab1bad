import asyncio
import inspect

import pytest
from postgres_store import DATABASES, shared_server

from towpath.store import Store


@pytest.fixture
def url(tmp_path):
    return shared_server().url(tmp_path)


@pytest.fixture(params=DATABASES)
def address(request, tmp_path):
    return tmp_path / "store.db" if request.param == "sqlite" else shared_server().url(tmp_path)


@pytest.fixture
def open_store():
    opened = []

    def open_store(address):
        opened.append(store := Store(address))
        store.locks.node_key = lambda: "ab" * 32
        return store

    yield open_store
    for store in opened:
        store.database.close()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """A store needs a running loop, so its tests may be coroutines."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters}))
    return True
