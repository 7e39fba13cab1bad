"""Ports for the servers that tests start."""

import atexit
import socket
from contextlib import suppress
from functools import cache
from itertools import cycle, islice

_PORT_BLOCKS = range(20_000, 32_000, 500)
"""Below the ports that the system hands out, which any process could be given before a test's server binds one."""


def free_port():
    for port in islice(_own_ports(), _PORT_BLOCKS.step):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("All ports of this process are taken.")


@cache
def _own_ports():
    """A process claims a block by holding its first port."""
    for first in _PORT_BLOCKS:
        with suppress(OSError):
            atexit.register(socket.create_server(("127.0.0.1", first)).close)
            return cycle(range(first + 1, first + _PORT_BLOCKS.step))
    raise OSError("All blocks of ports are taken.")
