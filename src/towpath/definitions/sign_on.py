"""`kind: sign_on`: an OpenID Connect provider through which people log in."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from towpath.definitions.alert import SecretLookUp
from towpath.definitions.fields import Definition, Duration, Model, OneOrMore, Text, is_loopback, seconds

DISCOVERY_PATH = "/.well-known/openid-configuration"


def is_protected(url: str, *, allow_loopback: bool = True) -> bool:
    """Whether what is sent there stays off the network, or is encrypted on it."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0 or "@" in parts.netloc or not url.isprintable() or " " in url:
            return False
    except ValueError:
        return False
    return parts.scheme == "https" or (allow_loopback and parts.scheme == "http" and is_loopback(parts.hostname))


def _issuer(url: str) -> str:
    if not is_protected(url) or set(url) & set("?#{"):
        raise ValueError("This is a plain https:// address. Only a provider on this machine may use http://")
    if url.rstrip("/").endswith(DISCOVERY_PATH):
        raise ValueError(f"Leave out {DISCOVERY_PATH}")
    return url


def _short(duration: str) -> str:
    if seconds(duration) > seconds("12h"):
        raise ValueError("A session lasts 12h at most")
    return duration


Filled = Annotated[Text, Field(min_length=1, max_length=1000)]


class Roles(Model):
    viewer: OneOrMore[Filled] = []
    operator: OneOrMore[Filled] = []
    designer: OneOrMore[Filled] = []
    admin: OneOrMore[Filled] = []

    @model_validator(mode="after")
    def _lets_somebody_in(self) -> Self:
        if not any(groups for _, groups in self):
            raise ValueError("Name a group for at least one role, as in `viewer: [staff]`")
        return self


class SignOn(Definition):
    kind: Literal["sign_on"]
    issuer: Annotated[Filled, AfterValidator(_issuer)] = Field(description="The provider's address, as it spells it.")
    client_id: Filled
    client_secret: SecretLookUp | None = Field(None, description="Left out: a public client.")
    roles: Roles = Field(description="The groups that get each role. The highest counts; nobody else gets in.")
    label: Filled | None = Field(None, description="What the login page calls it. Default: its name.")
    scopes: OneOrMore[Filled] = Field(["email", "profile"], description="What to ask for besides `openid`.")
    name_claim: Filled = Field("email", description="Names a new user. People must not be able to choose its value.")
    groups_claim: Filled = Field("groups", description="A claim, or a path such as `realm_access.roles`.")
    session: Annotated[Duration, AfterValidator(_short)] = Field(
        "1h", description="How long until the provider is asked again."
    )
