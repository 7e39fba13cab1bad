"""Listening sockets that outlast workers, so that callers wait through a crash or a change of version."""

import socket
from dataclasses import dataclass, field

from towpath.errors import StepError

_BACKLOG = 4096


@dataclass
class _Port:
    workflow: str
    sockets: list[socket.socket]
    """The one that listens, and both ends of the way by which a worker passes open connections to the next."""
    runs: set[str] = field(default_factory=set)


class Ports:
    def __init__(self) -> None:
        self._open: dict[tuple[str, int], _Port] = {}

    def hold(self, address: tuple[str, int], workflow: str, run: str) -> list[socket.socket]:
        host, number = address
        for (other_host, other_number), other in self._open.items():
            if other_number == number and other.workflow != workflow:
                raise StepError(f"'{other.workflow}' listens on port {number} already. Choose another `port`.")
            if other_number == number and other_host != host:
                raise StepError(f"Its earlier version listens on {other_host}. To change `host`, stop that first.")
        if address not in self._open:
            self._open[address] = _Port(workflow, _sockets(host, number))
        self._open[address].runs.add(run)
        return self._open[address].sockets

    def release(self, run: str) -> None:
        for address, port in list(self._open.items()):
            port.runs.discard(run)
            if not port.runs:
                for each in self._open.pop(address).sockets:
                    each.close()

    def close(self) -> None:
        for run in {run for port in self._open.values() for run in port.runs}:
            self.release(run)


def _sockets(host: str, port: int) -> list[socket.socket]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except (OSError, OverflowError) as error:
        why = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise StepError(f"Port {port} of {host} cannot be used: {why}. Choose another `port`.") from None
    sockets = [listener, *socket.socketpair(type=socket.SOCK_DGRAM)]
    for each in sockets:
        each.setblocking(False)
    return sockets
