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
from typing import TYPE_CHECKING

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
    """A remote node, the home's server, or else one in this process. Only looking leaves no new home behind."""
    from pydantic import ValidationError

    passwords = take_passwords()
    with ExitStack() as stack:
        if os.environ.get("TOWPATH_URL"):
            from towpath.client import Client

            transport = Client().transport
        elif note := _server_note(home := Home.find()):
            from towpath.client.http import HttpTransport

            transport = HttpTransport(**json.loads(note), shares_files=True)
        else:
            from towpath.cli.embedded import EmbeddedTransport

            if not home.exists and not keeps_something:
                home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="towpath-"))).resolve())
                home.create()
            transport = EmbeddedTransport(existing(home))
        gc.freeze()
        gc.set_threshold(20_000)  # Thousands of definitions are many objects, and hardly any garbage.
        gc.enable()
        try:
            yield Unlocking(stack.enter_context(closing(transport)), passwords)
        except ValidationError as error:
            raise Invalid(*(Problem(each["msg"] + ".", str(each["loc"][0])) for each in error.errors())) from None


def _server_note(home: Home) -> str | None:
    # A server holds the lock a moment before it listens.
    for _ in range(600):
        if not home.is_locked(SERVER):
            return None
        with suppress(FileNotFoundError):
            return home.server_note.read_text()
        time.sleep(0.05)
    raise Unavailable(f"A server holds {home.path}, but does not listen.")


def existing(home: Home) -> Home:
    if not home.exists:
        home.create()
        print(f"Made {home.path} to keep runs, logs and keys in.", file=sys.stderr)
    return home
