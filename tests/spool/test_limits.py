import pytest

from towpath.errors import TowpathError
from towpath.spool.limits import max_upload_gb


@pytest.mark.parametrize(("text", "limit"), [("", 50), (" 0.5 ", 0.5)])
def test_the_upload_limit(monkeypatch, text, limit):
    monkeypatch.setenv("TOWPATH_MAX_UPLOAD_GB", text)
    assert max_upload_gb() == limit


@pytest.mark.parametrize("text", ["2GB", "nan", "-1"])
def test_an_upload_limit_that_is_no_number_lets_nothing_in(monkeypatch, text):
    monkeypatch.setenv("TOWPATH_MAX_UPLOAD_GB", text)
    with pytest.raises(TowpathError, match="number of gigabytes"):
        max_upload_gb()
