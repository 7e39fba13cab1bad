"""Taking files from a folder, each as one transaction. The engine keeps the queue; this reads one file."""

import polars as pl

from towpath.data.inbox.settings import CollectSettings
from towpath.data.interfaces import reach
from towpath.data.interfaces.file import LocalFiles
from towpath.sdk import Rows, Step, service


@service(
    raw=True,
    column_use="named",
    example={"path": "inbox/*.csv", "archive": "done"},
    reports=["files"],
    limitations=[
        "Each file is a run of its own. Its outputs, rejects, state and sequence number commit together, in order.",
        "No output and no archived file is ever replaced, so put ${batch.sequence} in the names of outputs.",
        "A remote writer that pauses for longer than `settle` looks finished. Upload under a hidden name, then rename.",
        "A step with effects of its own, such as a command, may run more than once for a file.",
    ],
)
def collect(*, settings: CollectSettings, step: Step) -> Rows:
    """Take the files of a folder, S3, SFTP or FTP, oldest first, and archive each when all of it is published."""
    if not (step.given and step.given.path):
        yield pl.DataFrame()  # A replay brings its own rows.
        return
    place = reach(settings.for_file(step.given.path))
    assert isinstance(place, LocalFiles)
    place.name, place.as_bytes = step.given.name, settings.as_bytes
    yield from place.typed(place.read(step), step)
