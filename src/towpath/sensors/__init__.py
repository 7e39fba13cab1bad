"""Triggers that look at something now and then. A module here that defines `SENSOR` is the trigger of its name."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module


@dataclass(frozen=True)
class Sensor:
    description: str
    look: Callable[[str], Awaitable[str | None]]
    """Takes what the trigger says. An answer starts a run, unless it is None or the same as the one before."""
    pattern: str = r"\S"
    """What the trigger says must match it."""
    seconds_between_looks: float = 60


@cache
def sensors() -> dict[str, Sensor]:
    names = (name.removesuffix(".py") for name in os.listdir(__path__[0]) if name[0].isalpha() and name.endswith(".py"))
    return {name: import_module(f"{__name__}.{name}").SENSOR for name in sorted(names)}
