"""Work on the error store's files."""

from towpath.jobs.message import Message


class RejectChoice(Message):
    """Some of the rows in a file of rejects."""

    key: str
    members: bytes
    """Packed, as `bitsets` does."""
    corrections: list[tuple[bytes, str]] = []
    """Oldest first: which rows, and where the spool has their new cells."""


class ErrorStoreJob(Message):
    choices: list[RejectChoice]


class SiftRejects(ErrorStoreJob, tag=True):
    """The value has the members of each choice that match, and the commonest steps, columns and reasons."""

    source: str = ""
    column: str = ""
    reason: str = ""
    text: str = ""


class ShowRejects(ErrorStoreJob, tag=True):
    """Put the rows in the spool as JSON."""

    key: str


class GatherRejects(ErrorStoreJob, tag=True):
    """Make tables of each choice, in a folder for each. Without folders, try the corrections and tell their forms."""

    folders: list[str] = []
