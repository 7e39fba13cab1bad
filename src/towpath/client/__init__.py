"""A typed client for a Towpath node."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from towpath.client.client import Client
    from towpath.client.sources import read_sources

__all__ = ["Client", "read_sources"]


def __getattr__(name: str) -> object:
    """The whole client brings the models of every subject, and `towpath run` needs those of one."""
    if module := {"Client": "client", "read_sources": "sources"}.get(name):
        return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
