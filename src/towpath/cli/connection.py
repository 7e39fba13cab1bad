"""Finding the node that a command talks to."""

import gc
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.errors import Invalid, Problem, Unavailable
from towpath.home import SERVER, Home

if TYPE_CHECKING:
    from towpath.client import Client


@contextmanager
def connect(*, keeps_something: bool = False) -> "Iterator[Client]":
    """A remote node, the home's server, or else one in this process. Only looking leaves no new home behind."""
    from pydantic import ValidationError

    from towpath.client import Client

    with ExitStack() as stack:
        if os.environ.get("TOWPATH_URL"):
            client = Client()
        elif note := _server_note(home := Home.find()):
            from towpath.client.http import HttpTransport

            client = Client(transport=HttpTransport(**json.loads(note), shares_files=True))
        else:
            from towpath.cli.embedded import EmbeddedTransport

            if not home.exists and not keeps_something:
                home = Home(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="towpath-"))).resolve())
                home.create()
            client = Client(transport=EmbeddedTransport(existing(home)))
        gc.freeze()
        gc.enable()
        try:
            yield stack.enter_context(client)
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
