import pytest
from postgres_store import shared_server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    """The variables that choose the store of the home in `tmp_path`."""
    url = shared_server().url(tmp_path / ".towpath") if request.param == "postgres" else ""
    return {"TOWPATH_DATABASE_URL": url}
