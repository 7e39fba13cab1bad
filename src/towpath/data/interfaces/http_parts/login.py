"""The Authorization header: a fixed one, or from OAuth2 client credentials."""

import base64
import re
import time
from urllib.parse import quote_plus

import httpx2
import msgspec

from towpath.data.interfaces.http_parts.failures import BadStatus, explain
from towpath.data.interfaces.http_parts.patience import patiently
from towpath.data.interfaces.http_parts.settings import HttpSettings
from towpath.errors import StepError


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class Login:
    def __init__(self, client: httpx2.Client, settings: HttpSettings) -> None:
        self._client, self._settings = client, settings
        self._token, self._good_until = settings.token, 0.0

    def headers(self) -> dict[str, str]:
        own = self._settings
        if own.user is not None:
            return _basic(own.user, own.password or "")
        if own.token_url and time.monotonic() >= self._good_until:
            grant = self._grant(own.token_url)
            self._token, self._good_until = grant.access_token, time.monotonic() + 0.9 * (grant.expires_in or 3600)
        return {"Authorization": f"Bearer {self._token.strip()}"} if self._token else {}

    def renew(self) -> bool:
        """After a 401: whether another token can be had."""
        self._good_until = 0
        return bool(self._settings.token_url)

    def _grant(self, url: str) -> _Grant:
        own, place = self._settings, url.partition("?")[0]
        client = {"client_id": own.client_id or "", "client_secret": own.client_secret or ""}
        form, headers = own.token_form | {"grant_type": "client_credentials"}, {"Accept": "application/json"}
        if own.client_login == "form":
            form |= client
        else:
            headers |= _basic(*map(quote_plus, client.values()))  # RFC 6749, section 2.3.1.
        try:
            response = patiently(lambda: self._client.post(url, data=form, headers=headers), own)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise explain(error, place, "`token_url`") from None
        if response.status_code >= 500 or response.status_code == 429:
            raise BadStatus(response.status_code, place)
        try:
            grant = msgspec.json.decode(response.content, type=_Grant, strict=False)
        except (msgspec.DecodeError, UnicodeDecodeError):
            grant = None
        if not (grant and response.is_success and re.fullmatch(r"[!-~]+", grant.access_token)):
            raise StepError(
                f"{place} refused to give a token (status {response.status_code}). Check `token_url`, `client_id`,"
                " `client_secret`, `client_login` and `token_form`."
            )
        return grant


def _basic(user: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()}
