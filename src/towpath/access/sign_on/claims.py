"""From what a provider says of somebody to their name and role here."""

import re
from dataclasses import dataclass
from typing import Any

from towpath.access.actor import PROVIDER_MARK
from towpath.definitions.sign_on import SignOn
from towpath.errors import Forbidden
from towpath.views.access import Role

_NAME = r"[A-Za-z0-9_.@+'#|=-]{1,200}"
"""No letter of another script can pass for one of these."""


def claim_at(claims: Any, path: str) -> Any:
    """A dot leads into an object, unless it is part of a name, as in `https://example.org/groups`."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    inner = (claim_at(value, path[len(key) + 1 :]) for key, value in claims.items() if path.startswith(f"{key}."))
    return next((each for each in inner if each is not None), None)


@dataclass
class Person:
    settings: SignOn
    sources: list[dict[str, Any]]
    """The ID token's claims, and perhaps those of the userinfo endpoint."""

    @property
    def subject(self) -> str:
        return str(self.sources[0]["sub"])

    @property
    def is_complete(self) -> bool:
        return bool(self._vouched_name()) and (self._groups() is not None or self._has_too_many_groups())

    def name(self) -> str:
        claim = self.settings.name_claim
        if not (name := self._vouched_name()):
            what = "verified email address" if claim == "email" else f"claim '{claim}'"
            raise Forbidden(f"The provider sent no {what} for you. An admin can check `scopes` and `name_claim`.")
        if not re.fullmatch(_NAME, name):
            raise Forbidden(f"Your '{claim}' is no name here: up to 200 ASCII letters, digits and _ . @ + ' # | = -")
        return f"{self.settings.name}{PROVIDER_MARK}{name.lower()}"

    def role(self) -> Role:
        groups = self._groups()
        for role in reversed(Role):
            if any(group in (groups or ()) for group in getattr(self.settings.roles, role)):
                return role
        if self._has_too_many_groups():
            raise Forbidden(
                "You are in more groups than the provider puts in a token. An admin can have it send only the groups"
                " assigned to this application, or use application roles with `groups_claim: roles`."
            )
        if groups is None:
            raise Forbidden(
                f"The provider sent no claim '{self.settings.groups_claim}' for you. Either you are in no group,"
                " or an admin has to check `scopes` and `groups_claim`."
            )
        raise Forbidden("You are in no group that has a role here. Ask an admin.")

    def _vouched_name(self) -> str | None:
        claim = self.settings.name_claim
        for source in self.sources:
            is_vouched = claim != "email" or source.get("email_verified") in (True, "true")
            if is_vouched and isinstance(name := claim_at(source, claim), str):
                return name
        return None

    def _groups(self) -> list[str] | None:
        for source in self.sources:
            if (found := claim_at(source, self.settings.groups_claim)) is not None:
                return [str(each) for each in (found if isinstance(found, list | dict) else [found])]
        return None

    def _has_too_many_groups(self) -> bool:
        """Entra ID then sends a pointer to its own API in their place."""
        token, claim = self.sources[0], self.settings.groups_claim
        return bool(claim_at(token, f"_claim_names.{claim}") or (claim == "groups" and token.get("hasgroups")))
