"""Publishing to places, and looking at them."""

from typing import Any

from towpath.jobs.message import Message


class Staged(Message):
    step: str
    temporary: str
    """A file's hidden path, or the id of an intent for another system."""
    path: str
    remote: bool = False
    adds: bool = False
    """It leaves what is there, so several steps may write the same place."""


class Publish(Message, tag=True):
    files: list[Staged]
    repeat: bool = False
    """An earlier attempt may have got part of the way."""


class Deliver(Message, tag=True):
    """Publish one intent to another system."""

    lineage: str
    run: str
    staged: Staged
    settings: dict[str, Any]
    """The step's, resolved anew. They hold secrets, so no job is ever stored."""
    repeat: bool = False


class Discard(Message, tag=True):
    """Remove whatever a run has staged and not published, also for attempts that were killed."""

    lineage: str
    run: str
    settings: dict[str, dict[str, Any]] = {}
    """Of each step that writes to another system."""


class Ping(Message, tag=True):
    """Test the connection to the `resource` in these settings. The answer's value says what is there."""

    settings: dict[str, Any]


class Poll(Message, tag=True):
    """Look at the `resource` in these settings, which is on another system. The answer's value is a `Sight`."""

    settings: dict[str, Any]
    since: float = 0.0


class Look(Message, tag=True):
    """At some resources' paths. The answer's value has a `Sight` for each."""

    paths: list[str]
    read: bool = False
    since: float = 0.0


class Sight(Message):
    surface: str
    """Changes whenever a file is touched. It is cheap to get."""
    found: bool = False
    content: str = ""
    """With `read`: changes only when the paths or the bytes do. Empty if there is no file."""
    touched: dict[str, float] = {}
    """With `read`: the files that changed after `since`, and when. A table's time is unknown, and so 0."""
    settles: bool = True
    """A writer may be half-way."""
    address: str = ""
    """Of a resource on another system. It may be a glob."""
