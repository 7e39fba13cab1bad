"""How the first admin gets in: with a token from the environment, or through a one-time link."""

import os
import time

from towpath.access.accounts import digest_of
from towpath.api.exposure import Exposure
from towpath.errors import Invalid
from towpath.node.node import Node
from towpath.store.accounts import TokenRecord
from towpath.views.access import Role

_SHORTEST_PUBLIC_TOKEN = 24


def admin_token(exposure: Exposure) -> str:
    token = os.environ.get("TOWPATH_ADMIN_TOKEN", "").strip()
    if token and exposure.is_public and len(token) < _SHORTEST_PUBLIC_TOKEN:
        raise Invalid(f"Beyond this machine, TOWPATH_ADMIN_TOKEN needs {_SHORTEST_PUBLIC_TOKEN} characters or more.")
    return token


def grant_first_access(node: Node, exposure: Exposure) -> str | None:
    """Return a login link while nobody could log in otherwise."""
    accounts, audit = node.store.accounts, node.store.access.audit
    # It is stored once, so that revoking it lasts.
    if (token := admin_token(exposure)) and accounts.add_token(
        TokenRecord(digest_of(token), "api", "admin", Role.ADMIN, None, "towpath", time.time(), None)
    ):
        audit("towpath", "create", "token/admin", "from TOWPATH_ADMIN_TOKEN")
    users = accounts.users()
    if any(user.role == Role.ADMIN and (user.password_hash or token) for user in users):
        return None
    if accounts.add_user("admin", Role.ADMIN):
        audit("towpath", "create", "user/admin", Role.ADMIN)
    elif not any(user.name == "admin" and user.role == Role.ADMIN for user in users):
        return None
    return node.accounts.link("admin", "towpath", exposure.public_url)
