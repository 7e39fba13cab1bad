from datetime import datetime
from typing import Literal

from pydantic import Field

from towpath.definitions.fields import Model


class CollectedFile(Model):
    run: str
    name: str
    status: Literal["committed", "duplicate", "set_aside", "publishing"]
    sequence: int | None
    digest: str = Field(description="The SHA-256 of its content.")
    at: datetime


class Batches(Model):
    stopped: str | None = Field(description="Why triggers leave the queue alone, if they do.")
    stopped_by: str | None = Field(description="The run that stopped it.")
    files: list[CollectedFile] = Field(description="Newest first.")
