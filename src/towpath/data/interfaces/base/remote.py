"""What an interface to another system adds: publishing in a job of its own, and being polled for change."""

import hashlib
from abc import abstractmethod
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from towpath.data.interfaces.base.contract import Interface, ResourceSettings
from towpath.definitions.fields import Duration
from towpath.sdk import Field, FilePath, Rows, Step
from towpath.sdk.step import Intent

LOOKUPS: dict[str, Any] = {"lookups": True}
"""As a text's `json_schema_extra`: it may hold look-ups. No other setting may, since a run's caller chooses them."""

CaFile = Annotated[
    FilePath | None, Field(description="A PEM file with the authority that signed the server's certificate.")
]


class RemoteSettings(ResourceSettings):
    poll: Annotated[Duration, Field(description="How often a `change` trigger looks.")] = "1m"
    timeout: Annotated[Duration, Field(description="How long a server that does not answer is waited for.")] = "1m"


@dataclass
class State:
    """What a look at a resource has found."""

    digest: str = ""
    """Changes when the content does. Empty if nothing is there."""
    modified: dict[str, float] = field(default_factory=dict)
    """By address, when each part last changed, or 0 if the server does not tell."""
    settles: bool = False
    """A writer may be half-way, so the state counts only once it has stayed the same for a while."""


S = TypeVar("S", bound=RemoteSettings)


class Remote(Interface[S]):
    """`stage`, `publish` and `discard` each get a new object, perhaps in another process. They share the `Intent`."""

    @property
    @abstractmethod
    def replaces(self) -> bool:
        """Whether a write takes the place of what was there, so that two in one run are a mistake."""

    def check_writable(self) -> None:
        """Raise if the settings name something that can only be read. Dry runs call this too."""

    def write(self, rows: Rows, step: Step) -> None:
        self.check_writable()
        if step.dry_run:
            deque(rows, maxlen=0)
            step.log(f"A real run would write {self.address}.")
            return
        with step.intend(self.address, replaces=self.replaces) as intent:
            self.stage(rows, intent, step)

    @abstractmethod
    def stage(self, rows: Rows, intent: Intent, step: Step) -> None:
        """Put the rows in `intent.file`, or out of sight on the server under `intent.id`."""

    @abstractmethod
    def publish(self, intent: Intent) -> None:
        """With `intent.repeat`, an earlier call may have done any part of it, or all."""

    def discard(self, intent: Intent) -> None:
        """Remove whatever is on the server for an intent that is given up. There may be nothing, and no `facts`."""

    @abstractmethod
    def look(self) -> State: ...


def note_of(intent: Intent) -> Path:
    """For what an interface must remember at once, not only when the step completes. It outlives `intent.file`."""
    return intent.file.with_suffix(".note")


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
