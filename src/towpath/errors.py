"""Errors that are meant for users. Their text says what failed, where, and what to do, and holds no cell value."""

from collections.abc import Iterable
from dataclasses import dataclass


class TowpathError(Exception):
    """A failure or refusal that is shown without a traceback."""


class StepError(TowpathError):
    """Fails the step that raises it.

    The same data would fail again, so the step's `retries` apply only if the error is `retryable`.
    """

    def __init__(self, message: str, *, retryable: bool = False) -> None:
        super().__init__(message)
        self.retryable = retryable


class NotFound(TowpathError):
    pass


class Conflict(TowpathError):
    """The request is sound, but the current state forbids it."""


class Stale(Conflict):
    """A save was based on a version that is no longer the current one."""


class Forbidden(TowpathError):
    pass


class Locked(TowpathError):
    """It takes the passwords of these encrypted definitions, each given as `kind/name`."""

    def __init__(self, locked: Iterable[str], message: str = "") -> None:
        self.locked = sorted(locked)
        names = " and ".join("the {} '{}'".format(*each.split("/")) for each in self.locked)
        super().__init__(message or f"This needs the password of {names}.")


class Unauthenticated(TowpathError):
    pass


class Throttled(TowpathError):
    def __init__(self, message: str, seconds: float = 1) -> None:
        super().__init__(message)
        self.seconds = seconds


class Unavailable(TowpathError):
    """The node cannot do it now. The same request may work later."""


class TooLarge(TowpathError):
    pass


@dataclass(frozen=True)
class Problem:
    """One mistake in a definition or a request."""

    message: str
    field: str = ""
    file: str = ""
    line: int | None = None

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (place, self.field, self.message) if part)


class Invalid(TowpathError):
    """A definition or a request has mistakes, and nothing was run or stored."""

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = [Problem(each) if isinstance(each, str) else each for each in problems]
        super().__init__("\n".join(map(str, self.problems)))


def suggest(word: str, known: Iterable[str], *, noun: str = "choices") -> str:
    """A sentence to append after an unknown name: the closest known one, or else what there is."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    if close := get_close_matches(word.casefold().strip(), by_folded, n=1):
        return f" Did you mean '{by_folded[close[0]]}'?"
    if not by_folded:
        return f" There are no {noun}."
    names = list(by_folded.values())
    return f" The {noun} are: {', '.join(names[:25])}{', …' if len(names) > 25 else ''}."


OUTPUT_GONE = "Something outside Towpath removed an output before it was published."


def absent_folder(folder: object) -> StepError:
    return StepError(f"The folder {folder}, where an output waits, has gone. Bring it back.", retryable=True)


def existing_output(place: str) -> StepError:
    what = f"{place} exists, and under `collect` no file is replaced."
    return StepError(f"{what} Move it away, or put ${{batch.sequence}} in the name.", retryable=True)
