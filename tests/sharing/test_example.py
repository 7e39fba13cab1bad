"""`make dataspace`, with the installed program."""

import os
import socket
import subprocess
from pathlib import Path

from support import ROOT, TOWPATH


def three_free_ports():
    """Below those of `free_port`, which another process may be about to bind."""
    for first in range(10_000 + os.getpid() % 9000, 19_990, 3):
        try:
            for port in range(first, first + 3):
                socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            continue
        return first
    raise AssertionError


def test_the_example_runs():
    environment = os.environ | {"PATH": f"{Path(TOWPATH).parent}:{os.environ['PATH']}", "PORT": str(three_free_ports())}
    script = ROOT / "examples/dataspace/run.sh"
    result = subprocess.run(
        [script], env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert "study.csv is verified" in result.stdout
    assert ",01/03/2026,24/12/2026\n" in result.stdout
    assert "@" not in result.stdout
