"""The client's calls as HTTP."""

import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache
from typing import Any, BinaryIO
from urllib.parse import quote

import httpx2
from pydantic import TypeAdapter
from pydantic_core import to_json

from towpath.client.transport import Result
from towpath.errors import Invalid, Locked, Problem, TowpathError, Unavailable
from towpath.views.protocol import HEADERS, PREFIX, STATUSES, UNLOCK_HEADER

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
_TAKE_OVER_SECONDS = 15
_HEALTH_SECONDS = 2


class HttpTransport:
    outlives_command = True

    def __init__(self, url: str, token: str, certificate: str | None = None, *, shares_files: bool = False) -> None:
        """`url` may list a node's servers, with commas. One with a `certificate` is known by it, whatever its name."""
        self.shares_files, self._urls = shares_files, [each.strip().rstrip("/") for each in url.split(",")]
        self.tickets: dict[str, str] = {}
        if not all(each.startswith(("http://", "https://")) for each in self._urls):
            raise Invalid("A node's address starts with https:// or http://.")
        if not (token.isascii() and token.strip().isprintable()):
            raise Invalid("The token has characters that no token has.")
        # Plain HTTP needs no authorities, and loading the system's is a tenth of a short command.
        usual = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if "https://" not in url else True
        self._http = httpx2.Client(
            headers={"Authorization": f"Bearer {token.strip()}"} if token.strip() else {},
            timeout=httpx2.Timeout(None, connect=15),
            verify=_trusting_only(certificate) if certificate else usual,
            trust_env=not shares_files,
        )

    def call(self, route: str, result: type[Result], **arguments: Any) -> Result:
        with self._response(route, arguments) as response:
            answer: Result = _adapter(result).validate_json(response.read() or b"null", extra="ignore")
            return answer

    def stream(self, route: str, item: type[Result], **arguments: Any) -> Iterator[Result]:
        with self._response(route, arguments) as response:
            rest = b""
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for data in (line[5:] for line in lines if line.startswith(b"data:")):
                    yield _adapter(item).validate_json(data, extra="ignore")

    def download(self, route: str, file: BinaryIO, **arguments: Any) -> None:
        with self._response(route, arguments) as response:
            file.writelines(response.iter_bytes())

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _response(self, route: str, arguments: dict[str, Any]) -> Iterator[httpx2.Response]:
        method, path = route.split()
        headers, query, content = {UNLOCK_HEADER: ",".join(self.tickets.values())} if self.tickets else {}, {}, None
        for name, value in ((name, value) for name, value in arguments.items() if value is not None):
            if f"{{{name}}}" in path:
                path = path.replace(f"{{{name}}}", quote(value, safe="").replace(".", "%2E"))
            elif name in HEADERS:
                headers[HEADERS[name]] = value
            elif name == "body":
                content, headers["Content-Type"] = to_json(value), "application/json"
            elif name == "content":
                content = value
            else:
                query[name] = value.isoformat() if isinstance(value, datetime) else value
        url = self._active_server()
        try:
            with self._http.stream(
                method, url + PREFIX + path, params=query, headers=headers, content=content
            ) as response:
                if not response.is_success:
                    raise _error(response)
                yield response
        except httpx2.TransportError as error:
            raise Unavailable(f"The node at {url} cannot be reached: {error or type(error).__name__}") from None

    def _active_server(self) -> str:
        """Asked before each call, since one that went to the wrong server may not be safe to send again."""
        if len(self._urls) == 1:
            return self._urls[0]
        deadline = time.monotonic() + _TAKE_OVER_SECONDS
        while time.monotonic() < deadline:
            for url in list(self._urls):
                with suppress(httpx2.TransportError):
                    if self._http.get(f"{url}/healthz", timeout=_HEALTH_SECONDS).is_success:
                        self._urls = [url, *(each for each in self._urls if each != url)]
                        return url
            time.sleep(0.2)
        raise Unavailable(f"No server is active at {' or '.join(self._urls)}.")


def _error(response: httpx2.Response) -> TowpathError:
    response.read()
    if "problem+json" not in response.headers.get("Content-Type", ""):
        return Unavailable(f"{response.url.host} answered HTTP {response.status_code}. Is it a Towpath node?")
    problem = response.json()
    if problem.get("problems"):
        return Invalid(
            *(Problem(each["message"], each["field"], each["file"], each["line"]) for each in problem["problems"])
        )
    if problem.get("locked"):
        return Locked(problem["locked"], problem["detail"])
    kind = next((kind for kind, status in STATUSES.items() if status == response.status_code), TowpathError)
    return kind(problem["detail"])


def _trusting_only(certificate: str) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=certificate)
    context.check_hostname = False
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
