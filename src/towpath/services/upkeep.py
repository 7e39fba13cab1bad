"""Looking after the node. A worker only checks the settings and `when`: the node itself then does the work."""

from typing import Annotated, Literal

from towpath.definitions.fields import Duration
from towpath.sdk import Field, service


@service(
    admin_only=True,
    example={"what": "logs", "older_than": "30d"},
    reports=["removed"],
    limitations=[
        "What it removes is gone for good. A failed run whose spool is gone starts afresh when it is retried.",
        "It leaves what is still needed, however old: for active runs, unfinished batches, open rejects, transfers"
        " and `latest` offerings, and the state of steps.",
        "It does nothing in a dry run.",
    ],
)
def clean_up(
    *,
    what: Annotated[
        Literal["spool", "logs", "rejects", "runs", "audit"],
        Field(description="Rows that runs have left, log lines, settled rejects, run records or the audit trail."),
    ],
    older_than: Annotated[Duration, Field(description="How long it is kept, as in `30d`.")],
) -> None:
    """Remove what the node has kept for long enough."""


@service(
    admin_only=True,
    example={"compact": True},
    reports=["bytes", "freed_bytes"],
    limitations=["While it compacts, nothing else is written. It does so only if a quarter of the file is unused."],
)
def maintain_store(
    *,
    check: Annotated[bool, Field(description="Fail if the database file is damaged.")] = True,
    compact: Annotated[bool, Field(description="Give unused space back, if under 256 MB are in use.")] = True,
) -> None:
    """Check the node's own database, drop its expired sessions and nonces, and shrink its files."""
