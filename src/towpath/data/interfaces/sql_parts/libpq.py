"""Drivers on libpq, which by itself verifies no certificate and logs in from files in the user's home folder."""

import os
from typing import Any

from towpath.data.interfaces.base.network import LOCAL_HOSTS, authorities
from towpath.data.interfaces.sql_parts.dialect import Dialect

DRIVERS = ("psycopg", "psycopg2")


class Libpq(Dialect):
    def engine_options(self, *, writing: bool) -> dict[str, Any]:
        given, usual = self.url.query, {"passfile": f"{os.devnull}/none"}
        hosts = [
            self.url.host,
            *(host for key in ("host", "hostaddr") for host in self.url.normalized_query.get(key, ())),
        ]
        if "sslmode" not in given and not all(host in LOCAL_HOSTS or str(host).startswith("/") for host in hosts):
            usual |= {"sslmode": "verify-full", "sslrootcert": authorities(None) or "system"}
        return {"connect_args": {key: value for key, value in usual.items() if key not in given}}
