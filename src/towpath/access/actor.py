from dataclasses import dataclass

from towpath.errors import Forbidden
from towpath.views.access import Role

PROVIDER_MARK = ":"
"""Between a provider's name and its user's. No local user or token has one, so neither can pass for the other."""
_RANKS = {role: rank for rank, role in enumerate(Role)}


def provider_of(name: str) -> str | None:
    return name.partition(PROVIDER_MARK)[0] if PROVIDER_MARK in name else None


def require_local(name: str, doing: str) -> None:
    if provider := provider_of(name):
        raise Forbidden(f"{doing} needs a local admin, since it would outlast your account at '{provider}'.")


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    hook: str | None = None
    """The one webhook or pull address that its token is for."""
    session: str | None = None
    """The digest of a user's session token."""

    @property
    def unless_admin(self) -> str | None:
        return None if self.has(Role.ADMIN) else self.name

    def has(self, role: Role) -> bool:
        return _RANKS[self.role] >= _RANKS[role]

    def require(self, role: Role, doing: str = "This") -> None:
        if not self.has(role):
            raise Forbidden(
                f"{doing} needs the role {role}. {self.name} is {'an' if self.role[0] in 'ao' else 'a'} {self.role}."
            )


TOWPATH = Actor("towpath", Role.ADMIN)
"""The node itself, as when a schedule starts a run."""
