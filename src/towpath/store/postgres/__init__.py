"""The store in PostgreSQL."""

from towpath.store.postgres.connection import PostgresConnection
from towpath.store.postgres.session import open_session

__all__ = ["PostgresConnection", "open_session"]
