"""Reading a store's URL, and logging in with the settings that the store relies on."""

import os
import re
import ssl
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from towpath.errors import TowpathError

_SCHEMA = re.compile(r"(?<=[?&])schema=([^&]*)&?")
_ON_THIS_MACHINE = re.compile(r"|localhost|::1|127(\.\d+){3}|[/@].*")
_LIMITS = {
    "connect_timeout": 3,
    "tcp_user_timeout": 6000,
    "keepalives_idle": 3,
    "keepalives_interval": 1,
    "keepalives_count": 3,
}
"""The URL may set others."""
_SETTINGS = {
    # A peer that is cut off, or frozen, must not keep the write lock.
    "tcp_user_timeout": "6000",
    "tcp_keepalives_idle": "3",
    "tcp_keepalives_interval": "1",
    "tcp_keepalives_count": "3",
    "idle_in_transaction_session_timeout": "30s",
    "lock_timeout": "60s",
    "statement_timeout": "0",
    "default_transaction_isolation": "read committed",
    "bytea_output": "hex",
    "extra_float_digits": "3",
    # A plan that was prepared while a table was small must still serve when it has grown.
    "enable_seqscan": "off",
    "jit": "off",
    # By rows alone. Pages in order would tempt it to walk all runs in search of a workflow that has stopped running.
    "seq_page_cost": "0",
    "random_page_cost": "0",
}
_SET_UP = "SELECT " + ", ".join(
    [
        "set_config('search_path', %s, false)",
        "set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)",
        *(f"set_config('{name}', '{value}', false)" for name, value in _SETTINGS.items()),
    ]
)


class Location(NamedTuple):
    login: dict[str, Any]
    schema: str

    @classmethod
    def of(cls, url: str) -> "Location":
        """No message quotes the URL, since one that is malformed may have its password anywhere."""
        schema = unquote(found[1]) if (found := _SCHEMA.search(url)) else "towpath"
        if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", schema):
            raise TowpathError("The database URL's `schema` may hold only a-z, 0-9 and _, and starts with a letter.")
        with suppress(psycopg.Error, UnicodeError):
            login: dict[str, Any] = conninfo_to_dict(_SCHEMA.sub("", url).rstrip("?&"))
            # An @ or a / in the password, as it is, shifts the rest of it into these.
            is_whole = "@" not in login.get("host", "")[1:] + login.get("dbname", "")
            if re.match("postgres(ql)?://", url) and is_whole and re.fullmatch(r"[\d,]*", login.get("port", "")):
                return cls(login, schema)
        raise TowpathError(
            "The database URL must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE, with only libpq's options"
            " and `schema` after a ?. In a password, write @ as %40, / as %2F, % as %25 and a space as %20."
        )

    def __str__(self) -> str:
        server = ":".join(filter(None, map(self.login.get, ("host", "port"))))
        schema = f"?schema={self.schema}" if self.schema != "towpath" else ""
        return f"postgresql://{server}/{self.login.get('dbname', '')}{schema}"


def _verification(login: dict[str, Any]) -> dict[str, str]:
    """By itself, libpq would send the store across a network to whoever answers, in clear if they offer no TLS."""
    given = (login.get(key) or os.environ.get(f"PG{key.upper()}", "") for key in ("host", "hostaddr"))
    hosts = ",".join(given).split(",")
    if "sslmode" in login or "PGSSLMODE" in os.environ or all(_ON_THIS_MACHINE.fullmatch(each) for each in hosts):
        return {}
    if "PGSSLROOTCERT" in os.environ or os.path.exists(os.path.expanduser("~/.postgresql/root.crt")):
        return {"sslmode": "verify-full"}
    return {"sslmode": "verify-full", "sslrootcert": ssl.get_default_verify_paths().cafile or "system"}


def open_session(url: str, name: str) -> psycopg.Connection[Any]:
    location = Location.of(url)
    login: dict[str, Any] = _LIMITS | _verification(location.login) | location.login
    login |= {"application_name": name, "client_encoding": "UTF8"}
    session = psycopg.connect(**login, autocommit=True)
    try:
        session.execute(_SET_UP, [f'"{location.schema}"'])
    except BaseException:
        session.close()
        raise
    return session
