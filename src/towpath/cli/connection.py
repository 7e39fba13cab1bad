"""Finding the node that a command talks to."""

import gc
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from towpath.cli.unlocking import Unlocking, take_passwords
from towpath.errors import Invalid, Problem, Unavailable
from towpath.home import SERVER, Home

if TYPE_CHECKING:
    from towpath.client import Client
    from towpath.client.transport import Transport


@contextmanager
def connect(*, keeps_something: bool = False) -> "Iterator[Client]":
    from towpath.client import Client

    with open_transport(keeps_something=keeps_something) as transport:
        yield Client(transport=transport)


@contextmanager
def open_transport(*, keeps_something: bool = False) -> "Iterator[Transport]":
    """A remote node, the store's active server, or else one in this process. Only looking leaves no new home behind."""
    from pydantic import ValidationError

    passwords = take_passwords()
    with ExitStack() as stack:
        if os.environ.get("TOWPATH_URL"):
            from towpath.client import Client

            transport = Client().transport
        elif server := _running_server(home := Home.find()):
            from towpath.client.http import HttpTransport

            transport = HttpTransport(**server)
        else:
            from towpath.cli.embedded import EmbeddedTransport

            if not home.exists and not keeps_something and not home.database_url:
                home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="towpath-"))).resolve())
                home.create()
                os.environ.pop("TOWPATH_SPOOL", None)  # A spool would belong to this passing store for good.
            transport = EmbeddedTransport(existing(home))
        gc.freeze()
        gc.set_threshold(20_000)  # Thousands of definitions are many objects, and hardly any garbage.
        gc.enable()
        try:
            yield Unlocking(stack.enter_context(closing(transport)), passwords)
        except ValidationError as error:
            raise Invalid(*(Problem(each["msg"] + ".", str(each["loc"][0])) for each in error.errors())) from None


def _running_server(home: Home) -> dict[str, Any] | None:
    # A server holds the lock a moment before it listens, and a standby holds it until it takes over.
    for _ in range(150 if home.database_url else 600):
        if home.database_url and (server := _server_of_another_home(home)):
            return server
        if not home.is_locked(SERVER):
            return None
        with suppress(FileNotFoundError):
            return dict(json.loads(home.server_note.read_text()), shares_files=True)
        time.sleep(0.2 if home.database_url else 0.05)
    raise Unavailable(f"A server holds {home.path}, but does not listen.")


def _server_of_another_home(home: Home) -> dict[str, Any] | None:
    import asyncio

    from towpath.node.owners import way_to_active_server

    return asyncio.run(way_to_active_server(home))


def existing(home: Home) -> Home:
    if not home.exists:
        home.create()
        print(f"Made {home.path} to keep runs, logs and keys in.", file=sys.stderr)
    return home
