"""The requests that Elasticsearch and OpenSearch have in common, over plain HTTP."""

import random
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import httpx2
import msgspec

from towpath.data.interfaces.http_parts.session import http_client
from towpath.definitions.fields import seconds
from towpath.sdk import StepError

if TYPE_CHECKING:
    from towpath.data.interfaces.elasticsearch import ElasticsearchSettings

BUSY = (429, 502, 503, 504)
_ADVICE = {
    400: "Check `index` and `query`. A data stream cannot be written.",
    401: "The login was refused. Check `user` and `password`, or `api_key`.",
    403: "Check the user's privileges.",
    404: "Check `url` and `index`.",
    413: "The request is larger than the server takes. Lower `request_mb`.",
}


class Refused(StepError):
    def __init__(self, address: str, status: int, kind: str) -> None:
        advice = _ADVICE.get(status, "The server is busy or unwell." if status in BUSY else "Check `url` and its log.")
        if kind == "cluster_block_exception":
            advice = "The index is blocked, as it is when a disk is nearly full."
        passing = status in BUSY or status >= 500
        super().__init__(f"{address} refused: {kind or 'no reason'} (HTTP {status}). {advice}", retryable=passing)
        self.kind, self.status = kind, status


def logged_in(settings: "ElasticsearchSettings", url: str, ca_file: str | None) -> httpx2.Client:
    """For the server or its Kibana, which take the same login."""
    return http_client(
        [url],
        ca_file,
        base_url=url,
        auth=(settings.user, settings.password or "") if settings.user else None,
        headers={"Authorization": f"ApiKey {settings.api_key.strip()}"} if settings.api_key else None,
        timeout=seconds(settings.timeout),
    )


class Client:
    def __init__(self, settings: "ElasticsearchSettings", address: str) -> None:
        self.address, self._patience = address, seconds(settings.timeout)
        self._http = logged_in(settings, settings.url, settings.ca_file)

    def close(self) -> None:
        self._http.close()

    def attempts(self) -> Iterator[None]:
        """Ever longer pauses, until they add up to `timeout`."""
        pause, paused = 0.1, 0.0
        yield
        while paused < self._patience:
            time.sleep(pause * random.uniform(0.7, 1.3))
            paused, pause = paused + pause, min(2 * pause, 10)
            yield

    def call(self, method: str, path: str, body: Any = None, *, into: Any = dict, **params: str) -> Any:
        """A `body` of bytes is JSON Lines."""
        return self._call(method, path, body, into, params, again_after=BUSY)

    def _call(
        self, method: str, path: str, body: Any, into: Any, params: dict[str, str], again_after: tuple[int, ...]
    ) -> Any:
        lines = isinstance(body, bytes)
        content = body if lines or body is None else msgspec.json.encode(body)
        headers = {"Content-Type": "application/x-ndjson" if lines else "application/json"}
        for _ in self.attempts():
            response = self._http.request(method, path, content=content, params=params, headers=headers)
            if response.status_code not in again_after:
                break
        if not response.is_success:
            raise Refused(self.address, response.status_code, _kind(response.content))
        try:
            return msgspec.json.decode(response.content, type=into)
        except msgspec.DecodeError:
            raise StepError(f"{self.address} does not answer as Elasticsearch does. Check `url`.") from None

    def change(self, method: str, path: str, body: Any = None) -> None:
        """After a proxy's 502 or 504 it may be done, and a repeat refused. Publishing again looks first."""
        answer = self._call(method, path, body, dict, {}, again_after=(429, 503))
        if not answer.get("acknowledged") or answer.get("errors"):
            raise StepError(f"{self.address} has not confirmed a change. Check the cluster's health.", retryable=True)

    def indexes(self, name: str) -> dict[str, Any]:
        """The aliases, mappings and settings of each index that the name stands for."""
        try:
            return dict(self.call("GET", name))
        except Refused as error:
            if error.kind != "index_not_found_exception":
                raise
            return {}

    def uuids(self, name: str) -> dict[str, str]:
        """By index. There are none for a user who may only search."""
        try:
            found = self.call("GET", f"{name}/_settings/index.uuid", flat_settings="true")
        except Refused as error:
            if error.status not in (403, 404):
                raise
            return {}
        return {index: each["settings"]["index.uuid"] for index, each in found.items()}


def _kind(answer: bytes) -> str:
    """Only an error's type is passed on, as its reason may quote a value."""
    found = re.search(rb'"type"\s*:\s*"([a-z_]+)"', answer)
    return found[1].decode() if found else ""
