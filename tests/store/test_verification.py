"""What the store asks of a PostgreSQL server's certificate. Nothing connects here."""

import os
from unittest.mock import patch

import pytest

from towpath.store.postgres import session


@pytest.mark.parametrize(
    ("place", "mode"),
    [
        ("db.example.org/towpath", "verify-full"),
        ("localhost,db.example.org/towpath", "verify-full"),
        ("localhost/towpath?hostaddr=192.0.2.1", "verify-full"),
        ("db.example.org/towpath?sslmode=disable", "disable"),
        ("127.0.0.1:5433/towpath", None),
        ("/towpath?host=/run/postgresql", None),
    ],
)
def test_a_server_on_another_machine_is_verified(place, mode):
    with patch.dict(os.environ, clear=True), patch.object(session.psycopg, "connect") as connect:
        session.open_session(f"postgresql://towpath@{place}", "test")
    assert connect.call_args.kwargs.get("sslmode") == mode
