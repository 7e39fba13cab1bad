import pytest


@pytest.fixture(autouse=True)
def cold_starts(monkeypatch):
    """These tests start the installed program itself. A fork would hide an import that a command forgot."""
    monkeypatch.setenv("COLD_STARTS", "1")
