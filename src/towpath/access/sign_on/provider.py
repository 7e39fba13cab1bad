"""What is asked of a provider: its endpoints, tokens for a code, its keys, and the user's claims."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar
from urllib.parse import quote_plus

import httpx2
import msgspec

from towpath.access.sign_on import id_token
from towpath.access.sign_on.attempt import Attempt
from towpath.access.sign_on.claims import Person
from towpath.definitions.sign_on import DISCOVERY_PATH, SignOn, is_protected
from towpath.errors import TowpathError, Unauthenticated
from towpath.outside.bodies import read_at_most
from towpath.outside.http import AsyncClient

Answer = TypeVar("Answer")

_TIMEOUT_SECONDS = 10
_DISCOVERY_SECONDS = 300
_LARGEST_ANSWER = 2**20


class Refusal(TowpathError):
    """An OAuth error. Its description is left out, since a provider may quote the request in it."""

    def __init__(self, code: str) -> None:
        self.code = code
        hints = {
            "access_denied": " You cancelled, or may not use this application.",
            "invalid_client": " Check `client_id` and `client_secret`.",
            "unauthorized_client": " Check `client_id` and `client_secret`, and that the client may use the code flow.",
            "invalid_scope": " Check `scopes`.",
            "invalid_grant": " The login was used already, or has expired. Try again.",
        }
        shown = code[:50] if code.isascii() and code.isidentifier() else "an error"
        super().__init__(f"The provider answered with {shown}.{hints.get(code, ' Its own log may say why.')}")


class Metadata(msgspec.Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    jwks_uri: str
    userinfo_endpoint: str | None = None
    code_challenge_methods_supported: tuple[str, ...] = ("S256",)
    token_endpoint_auth_methods_supported: tuple[str, ...] = ("client_secret_basic",)
    authorization_response_iss_parameter_supported: bool = False


class _Tokens(msgspec.Struct):
    id_token: str
    access_token: str


class _KeySet(msgspec.Struct):
    keys: list[dict[str, Any]]


class _Error(msgspec.Struct):
    error: str


_discovered: dict[str, tuple[float, Metadata]] = {}
"""By issuer, and until when. Anyone may begin a login, and that should not cost the provider a request."""


@dataclass
class Provider:
    settings: SignOn
    secret: str | None
    redirect_uri: str
    metadata: Metadata

    @classmethod
    async def discover(cls, settings: SignOn, secret: str | None, redirect_uri: str, *, afresh: bool = False) -> Self:
        until, metadata = _discovered.get(issuer := settings.issuer, (0, None))
        if afresh or not metadata or time.monotonic() > until:
            metadata = _checked(await _ask(issuer.rstrip("/") + DISCOVERY_PATH, Metadata), issuer)
            _discovered[issuer] = time.monotonic() + _DISCOVERY_SECONDS, metadata
        return cls(settings, secret, redirect_uri, metadata)

    def login_url(self, attempt: Attempt) -> str:
        query = {
            "response_type": "code",
            "client_id": self.settings.client_id,
            "redirect_uri": self.redirect_uri,
            "scope": " ".join(dict.fromkeys(["openid", *self.settings.scopes])),
            "state": attempt.state,
            "nonce": attempt.nonce,
            "code_challenge": attempt.challenge,
            "code_challenge_method": "S256",
        }
        return str(httpx2.URL(self.metadata.authorization_endpoint).copy_merge_params(query))

    async def identify(self, attempt: Attempt, answer: Mapping[str, str]) -> Person:
        """`answer` is the query with which the browser came back."""
        settings, metadata = self.settings, self.metadata
        if "error" in answer and answer.get("iss", settings.issuer) == settings.issuer:
            raise Refusal(answer["error"])
        unsaid = None if metadata.authorization_response_iss_parameter_supported else settings.issuer
        if answer.get("iss", unsaid) != settings.issuer or not answer.get("code"):
            raise Unauthenticated("The answer is not from the provider with which this login began.")
        tokens = await self._redeem(answer["code"], attempt.verifier)
        # The keys are read for each login, so a new one works at once, and a withdrawn one no longer does.
        claims = id_token.verified(
            tokens.id_token, await self._keys(), settings.issuer, settings.client_id, attempt.nonce
        )
        person = Person(settings, [claims])
        if not person.is_complete and metadata.userinfo_endpoint:
            more = await _ask(metadata.userinfo_endpoint, dict[str, Any], f"Bearer {tokens.access_token}")
            if more.get("sub") != person.subject:
                raise Unauthenticated("The provider's userinfo is about somebody else than its ID token.")
            person.sources.append(more)
        return person

    async def check(self) -> None:
        """A provider that accepts the client complains about a made-up code, and otherwise about the client."""
        await self._keys()
        made_up = Attempt(self.settings.name, 0, "")
        try:
            await self._redeem(made_up.state, made_up.verifier)
        except Refusal as refusal:
            if refusal.code != "invalid_grant":
                raise

    async def _keys(self) -> list[Any]:
        if not (keys := id_token.signing_keys((await _ask(self.metadata.jwks_uri, _KeySet)).keys)):
            raise TowpathError("The provider publishes no signing key that can be used. RSA needs 2048 bits or more.")
        return keys

    async def _redeem(self, code: str, verifier: str) -> _Tokens:
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
        form["redirect_uri"], client_id, authorization = self.redirect_uri, self.settings.client_id, None
        if not self.secret:
            form["client_id"] = client_id
        elif "client_secret_basic" in self.metadata.token_endpoint_auth_methods_supported:
            authorization = "Basic " + b64encode(f"{quote_plus(client_id)}:{quote_plus(self.secret)}".encode()).decode()
        else:
            form |= {"client_id": client_id, "client_secret": self.secret}
        return await _ask(self.metadata.token_endpoint, _Tokens, authorization, form)


def _checked(metadata: Metadata, issuer: str) -> Metadata:
    if metadata.issuer != issuer:
        raise TowpathError(f"The provider calls itself {metadata.issuer[:300]!r}. `issuer` must be exactly the same.")
    for name in ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint"):
        url = getattr(metadata, name)
        if url is not None and not is_protected(url, allow_loopback=issuer.startswith("http:")):
            raise TowpathError(f"The provider's {name} is not an https:// address.")
    if "S256" not in metadata.code_challenge_methods_supported:
        raise TowpathError("The provider does not offer PKCE with S256. Turn that on.")
    return metadata


async def _ask(
    url: str, shape: type[Answer], authorization: str | None = None, form: dict[str, str] | None = None
) -> Answer:
    headers = {"Accept": "application/json"} | ({"Authorization": authorization} if authorization else {})
    too_large = TowpathError(f"The answer of {url} is larger than 1 MB.")
    try:
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            # A proxy would see what goes to this machine in the clear.
            AsyncClient(timeout=None, trust_env=url.startswith("https:"), follow_redirects=False) as client,
            client.stream("POST" if form else "GET", url, headers=headers, data=form) as response,
        ):
            body = await read_at_most(_LARGEST_ANSWER, response.aiter_bytes(), too_large)
    except TimeoutError:
        raise TowpathError(f"{url} did not answer within {_TIMEOUT_SECONDS} s.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        if "certificate" in str(error).lower():
            raise TowpathError(f"The certificate of {url} is not trusted. SSL_CERT_FILE can name its CA.") from None
        raise TowpathError(f"{url} could not be reached ({type(error).__name__}).") from None
    try:
        if response.is_success:
            return msgspec.json.decode(body, type=shape)
        if form:
            raise Refusal(msgspec.json.decode(body, type=_Error).error)
    except (msgspec.DecodeError, UnicodeError) as error:
        if response.is_success:
            raise TowpathError(f"The answer of {url} is not what OpenID Connect prescribes: {error}.") from None
    raise TowpathError(f"{url} answered HTTP {response.status_code}.")
