"""Giving the password of an encrypted definition when the node asks for it: from a variable, or at a prompt."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import typer

from towpath.cli.output import say
from towpath.errors import Forbidden, Locked, Throttled

if TYPE_CHECKING:
    from towpath.client.transport import Transport

Result = TypeVar("Result")
VARIABLE = "TOWPATH_UNLOCK"


@cache
def take_passwords() -> dict[str, str]:
    """Out of the environment, which the workers of this command would inherit."""
    return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(VARIABLE)}


class Unlocking:
    """A transport that unlocks what a call turns out to need, and then repeats the call."""

    def __init__(self, inner: "Transport", variables: dict[str, str]) -> None:
        self._inner, self._variables = inner, variables
        self._asked: set[str] = set()
        self.shares_files, self.outlives_command = inner.shares_files, inner.outlives_command
        self.tickets = inner.tickets

    def call(self, route: str, result: type[Result], **arguments: Any) -> Result:
        attempt = partial(self._inner.call, route, result, **arguments)
        if "content" in arguments:  # It can be sent only once.
            return attempt()
        answer = self._with_passwords(attempt)
        return attempt() if route == "GET /runs/{id}" and self._reveals(answer) else answer

    def stream(self, route: str, item: type[Result], **arguments: Any) -> Iterator[Result]:
        for each in self._inner.stream(route, item, **arguments):
            if self._reveals(getattr(each, "run", None)):
                yield from self._inner.stream(route, item, **arguments)
                return
            yield each

    def download(self, route: str, file: BinaryIO, **arguments: Any) -> None:
        self._with_passwords(partial(self._inner.download, route, file, **arguments))

    def close(self) -> None:
        self._inner.close()

    def _with_passwords(self, attempt: Callable[[], Result]) -> Result:
        while True:
            try:
                return attempt()
            except Locked as error:
                if not all(map(self._unlock, error.locked)):
                    raise Locked(error.locked, f"{error} Type it at a terminal, or set {VARIABLE}.") from None

    def _reveals(self, run: object) -> bool:
        """A run can be followed without its details, so a wrong password does not end the command."""
        try:
            return bool(locked := getattr(run, "locked", [])) and all(map(self._unlock, locked))
        except (Forbidden, Throttled) as error:
            say(str(error))
            return False

    def _unlock(self, subject: str) -> bool:
        from towpath.client import Client

        if subject in self._asked:
            return False
        self._asked.add(subject)
        kind, name = subject.split("/")
        own_variable = VARIABLE + "_" + re.sub(r"\W", "_", subject).upper()
        password = self._variables.get(own_variable) or self._variables.get(VARIABLE)
        if not password and sys.stdin is not None and sys.stdin.isatty():
            question = f"Password of the {kind} '{name}' (Enter for none)"
            password = typer.prompt(question, default="", show_default=False, hide_input=True, err=True)
        if password:
            Client(transport=self._inner).unlock(kind, name, password)
        return bool(password)
