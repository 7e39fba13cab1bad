import pytest
from dataspaces import started


@pytest.fixture(scope="session")
def space(tmp_path_factory):
    """Shared, so each test gives its definitions a name of its own. The broker is party to nothing."""
    with started(tmp_path_factory.mktemp("dataspace"), "broker") as space:
        yield space
