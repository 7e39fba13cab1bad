"""The declarations of the built-in services, formats and interfaces, for processes that must not import Polars.

`make generate` writes them down. Where a module has come or gone since, a process of their own gives them afresh.
"""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from towpath.durable import replacing
from towpath.errors import TowpathError

BUILTINS_FILE = Path(__file__).with_name("builtins.json")
_PACKAGE = Path(__file__).parent.parent
_FOLDERS = ("services", "data/formats", "data/interfaces")


def modules() -> list[str]:
    """Those that may declare something."""
    return sorted(
        f"{folder}/{entry.name}"
        for folder in _FOLDERS
        for entry in os.scandir(_PACKAGE / folder)
        if entry.name[0].isalpha() and (entry.name.endswith(".py") or os.path.exists(f"{entry.path}/__init__.py"))
    )


@cache
def builtins() -> dict[str, Any]:
    text, present = BUILTINS_FILE.read_bytes(), modules()
    written: dict[str, Any] = msgspec.json.decode(text)
    if written.get("modules") == present:
        return written
    added = (_PACKAGE / name for name in present if name not in written.get("modules", ()))
    sources = [file.read_bytes() for path in added for file in (path, *sorted(path.rglob("*.py"))) if file.is_file()]
    return dict(msgspec.json.decode(_afresh(hashlib.sha256(repr([text, present, sources]).encode()).hexdigest())))


def _afresh(digest: str) -> bytes:
    import subprocess

    kept = BUILTINS_FILE.parent / "__pycache__" / f"builtins-{digest[:16]}.json"
    with suppress(OSError):
        return kept.read_bytes()
    done = subprocess.run([sys.executable, "-P", "-m", "towpath.runner.declarations"], capture_output=True, check=False)
    if done.returncode:
        raise TowpathError(f"A new service, format or interface cannot be loaded.\n{done.stderr.decode()}")
    with suppress(OSError), replacing(kept, str(os.getpid())) as file:
        file.write(done.stdout)
    return done.stdout
