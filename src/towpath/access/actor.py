from dataclasses import dataclass

from towpath.errors import Forbidden
from towpath.views.access import Role

_RANKS = {role: rank for rank, role in enumerate(Role)}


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
