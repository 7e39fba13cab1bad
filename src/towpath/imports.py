"""Letting one thread import at a time.

Python locks each module apart. Two threads that enter a package from different ends then wait for each other, and one
of them gets an error or a module that is half there. Steps have threads of their own, and import on first use.
"""

import os
import threading
from importlib import _bootstrap
from typing import Any

_PATIENCE_SECONDS = 10
"""A module's own code may be waiting for the thread that waits here. After so long, Python's locks are left to it."""


def take_turns() -> None:
    """Every way to import a module that is not loaded yet leads through this one function."""
    load, turn = vars(_bootstrap)["_find_and_load"], [threading.Lock()]
    importing: set[int] = set()

    def load_in_turn(*arguments: Any) -> Any:
        if (thread := threading.get_ident()) in importing:
            return load(*arguments)
        has_turn = (lock := turn[0]).acquire(timeout=_PATIENCE_SECONDS)
        importing.add(thread)
        try:
            return load(*arguments)
        finally:
            importing.remove(thread)
            if has_turn:
                lock.release()

    vars(_bootstrap)["_find_and_load"] = load_in_turn
    os.register_at_fork(after_in_child=lambda: turn.insert(0, threading.Lock()))
