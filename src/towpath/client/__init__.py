"""A typed client for a Towpath node."""

from towpath.client.client import Client
from towpath.client.sources import read_sources

__all__ = ["Client", "read_sources"]
