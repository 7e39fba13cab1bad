"""Finding the node that a command talks to."""

import gc
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from towpath.home import Home

if TYPE_CHECKING:
    from towpath.client import Client


@contextmanager
def connect(*, keeps_something: bool = False) -> "Iterator[Client]":
    """A remote node, or else one in this process. A command that only looks leaves no new home behind."""
    from pydantic import ValidationError

    from towpath.client import Client
    from towpath.errors import Invalid, Problem

    with ExitStack() as stack:
        if os.environ.get("TOWPATH_URL"):
            client = Client()
        else:
            from towpath.cli.embedded import EmbeddedTransport

            home = Home.find()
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


def existing(home: Home) -> Home:
    if not home.exists:
        home.create()
        print(f"Made {home.path} to keep runs, logs and keys in.", file=sys.stderr)
    return home
