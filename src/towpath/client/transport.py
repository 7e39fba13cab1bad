"""How a client's calls reach a node."""

from collections.abc import Iterator
from typing import Any, BinaryIO, Protocol, TypeVar

Result = TypeVar("Result")


class Transport(Protocol):
    """A route is written as it is declared, such as "GET /runs/{id}". Arguments that are None are left out."""

    shares_files: bool
    """The node sees this machine's files, so paths can go in place of their content."""
    outlives_command: bool
    tickets: dict[str, str]
    """By `kind/name`, what unlocks it. They go with every call."""

    def call(self, route: str, result: type[Result], **arguments: Any) -> Result: ...

    def stream(self, route: str, item: type[Result], **arguments: Any) -> Iterator[Result]: ...

    def download(self, route: str, file: BinaryIO, **arguments: Any) -> None: ...

    def close(self) -> None: ...
