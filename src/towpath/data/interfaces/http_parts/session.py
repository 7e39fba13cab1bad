"""Requests to the one origin that a resource names."""

import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import httpx2

from towpath.data.interfaces.base.network import keep_out_of_logs, verifying_context
from towpath.data.interfaces.http_parts.failures import BadStatus, explain
from towpath.data.interfaces.http_parts.login import Login
from towpath.data.interfaces.http_parts.patience import patiently
from towpath.data.interfaces.http_parts.settings import HttpSettings, with_query
from towpath.definitions.fields import seconds
from towpath.errors import StepError

Body = Callable[[], bytes | Iterable[bytes]]
"""Called anew for each try."""
Send = Callable[[str], httpx2.Response]

_MOST_REDIRECTS = 10
_MOST_ANSWER_BYTES = 1 << 20


def http_client(urls: Iterable[str], ca_file: str | None, **options: Any) -> httpx2.Client:
    """It verifies certificates, follows no redirect, logs nothing and takes nothing from the environment."""
    for logger in ("httpx2", "httpcore2"):
        keep_out_of_logs(logger)
    # Loading the system's authorities takes a while. A context without any trusts nobody.
    encrypts = any(url.startswith("https:") for url in urls)
    context = verifying_context(ca_file) if encrypts else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.Client(verify=context, trust_env=False, **options)


class Session:
    def __init__(self, settings: HttpSettings) -> None:
        urls, patience = (settings.url, settings.token_url or ""), seconds(settings.timeout)
        self._client = http_client(urls, settings.ca_file, timeout=patience, headers={"User-Agent": "towpath"})
        self.settings, self._login = settings, Login(self._client, settings)

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise explain(error, self.settings.shown_url) from None

    def get(self, url: str, receive: Callable[[httpx2.Response], None] = lambda response: None) -> httpx2.Response:
        """The caller closes the answer. What `receive` reads of it is asked for again if the connection is cut."""

        def send(url: str) -> httpx2.Response:
            response = self._send("GET", url, {"Accept": "application/json"} if self.settings.is_api else {})
            if response.is_success:
                receive(response)
            return response

        response = self._follow(url, send, redirects=(301, 302, 303, 307, 308))
        if response.status_code not in (200, 203, 204):
            response.close()
            raise BadStatus(response.status_code, self.settings.shown_url)
        return response

    def write(self, body: Body, headers: dict[str, str]) -> None:
        own = self.settings
        # After any other redirect, the request would go on as a GET, without its rows.
        response = self._follow(own.filled_url, partial(self._send, own.method, headers=headers, body=body), (307, 308))
        with closing(response):
            if not response.is_success or response.status_code == 207:
                raise BadStatus(response.status_code, own.shown_url)
            _skip_body(response)

    def post(self, body: bytes, headers: dict[str, str], receive: Callable[[httpx2.Response], None]) -> int:
        """The status. `receive` reads each successful answer, and starts anew after a cut. No redirect is followed."""

        def send(url: str) -> httpx2.Response:
            with closing(self._send("POST", url, headers, lambda: body)) as response:
                if response.is_success:
                    receive(response)
            return response

        return self._follow(self.settings.url, send, redirects=()).status_code

    def next_url(self, response: httpx2.Response, reference: str, what: str) -> str:
        url = response.url.join(reference).copy_with(fragment=None)
        if _origin(url) != _origin(response.url):
            raise StepError(
                f"{self.settings.shown_url} answered with {what} to another host, port or scheme"
                f" ({url.scheme}://{url.netloc.decode()}), which is never followed. If you trust it, put it in `url`."
            )
        return str(url)

    def _follow(self, url: str, send: Send, redirects: tuple[int, ...]) -> httpx2.Response:
        for _ in range(_MOST_REDIRECTS + 1):
            response = patiently(partial(send, url), self.settings)
            if response.status_code == 401 and self._login.renew():
                response.close()
                response = patiently(partial(send, url), self.settings)
            if response.status_code not in redirects or "location" not in response.headers:
                return response
            response.close()
            url = self.next_url(response, response.headers["location"], "a redirect")
        raise StepError(f"{self.settings.shown_url} redirects more than {_MOST_REDIRECTS} times. Check `url`.")

    def _send(self, method: str, url: str, headers: dict[str, str], body: Body | None = None) -> httpx2.Response:
        own, merged = self.settings, httpx2.Headers(headers)
        for more in (own.headers, own.secret_headers, self._login.headers()):
            merged.update({name: text.strip() for name, text in more.items()})
        url = with_query(url, own.secret_query)
        request = self._client.build_request(method, url, headers=merged, content=body() if body else None)
        return self._client.send(request, stream=True)


def _origin(url: httpx2.URL) -> tuple[object, ...]:
    return url.scheme, url.userinfo, url.host, url.port


def _skip_body(response: httpx2.Response) -> None:
    """Only a connection whose answer was read serves the next request. The status has said all that counts."""
    try:
        for _ in response.iter_raw():
            if response.num_bytes_downloaded > _MOST_ANSWER_BYTES:
                return
    except httpx2.TransportError:
        return
