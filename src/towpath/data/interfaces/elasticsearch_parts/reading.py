"""Searching, where an answer that lacks anything is an error."""

from collections.abc import Generator
from contextlib import suppress
from typing import Any

import httpx2
import msgspec

from towpath.data.interfaces.elasticsearch_parts.client import Client, Refused
from towpath.sdk import StepError

_KEEP_ALIVE = "10m"


class Hit(msgspec.Struct, gc=False):
    id: str = msgspec.field(name="_id")
    source: msgspec.Raw = msgspec.field(name="_source", default=msgspec.Raw())


class _Total(msgspec.Struct):
    value: int


class _Hits(msgspec.Struct):
    total: _Total | None = None
    hits: list[Hit] = []


class _Shards(msgspec.Struct):
    total: int
    successful: int
    failed: int


class _Clusters(msgspec.Struct):
    total: int
    successful: int


class Page(msgspec.Struct):
    shards: _Shards = msgspec.field(name="_shards")
    timed_out: bool
    hits: _Hits = msgspec.field(default_factory=_Hits)
    scroll_id: str = msgspec.field(name="_scroll_id", default="")
    aggregations: dict[str, Any] = {}
    clusters: _Clusters | None = msgspec.field(name="_clusters", default=None)

    @property
    def is_whole(self) -> bool:
        """A remote cluster that cannot be reached is skipped, and its shards are not even counted."""
        parts: list[_Shards | _Clusters] = [self.shards, self.clusters] if self.clusters else [self.shards]
        return not (self.timed_out or self.shards.failed or any(each.successful < each.total for each in parts))

    @property
    def total(self) -> int:
        return self.hits.total.value if self.hits.total else 0


def search(
    client: Client, index: str, query: dict[str, Any] | None, body: dict[str, Any], **params: str
) -> Page | None:
    """None if there is no such index."""
    body = {"query": query or {"match_all": {}}, "track_total_hits": True} | body
    params |= {"allow_partial_search_results": "false", "allow_no_indices": "false"}
    try:
        return _page(client, f"{index}/_search", body, **params)
    except Refused as error:
        if error.kind != "index_not_found_exception":
            raise
        return None


def scroll(client: Client, index: str, query: dict[str, Any] | None, size: int) -> Generator[list[Hit]]:
    """The documents as they were at the first request."""
    body = {"size": size, "sort": ["_doc"]}
    try:  # From 9.2 on, Elasticsearch leaves vectors out unless it is asked. Other servers refuse the question.
        page = search(client, index, query, body | {"_source": {"exclude_vectors": False}}, scroll=_KEEP_ALIVE)
    except Refused as error:
        if error.status != 400:
            raise
        page = search(client, index, query, body, scroll=_KEEP_ALIVE)
    if page is None:
        raise StepError(f"There is no index {client.address}. Check `index`.", retryable=True)
    left = page.total
    try:
        while page.hits.hits:
            if not all(hit.source for hit in page.hits.hits):
                raise StepError(f"{client.address} does not keep the `_source` of its documents, so it cannot be read.")
            yield page.hits.hits
            if (left := left - len(page.hits.hits)) <= 0:
                break
            page = _page(client, "_search/scroll", {"scroll": _KEEP_ALIVE, "scroll_id": page.scroll_id})
        if left:  # A page can get lost between the server and a proxy that says "try again".
            raise _incomplete(client)
    finally:
        with suppress(StepError, httpx2.HTTPError):  # It expires anyway.
            client.call("DELETE", "_search/scroll", {"scroll_id": [page.scroll_id]})


def _page(client: Client, path: str, body: dict[str, Any], **params: str) -> Page:
    try:  # With `filter_path`, the server would write each `_source` anew, and 1.10 as 1.1.
        page: Page = client.call("POST", path, body, into=Page, **params)
    except Refused as error:
        raise _incomplete(client) if error.kind == "search_context_missing_exception" else error from None
    if not page.is_whole:
        raise _incomplete(client)
    return page


def _incomplete(client: Client) -> StepError:
    what = f"{client.address} gave only a part of its documents: a shard or a remote cluster failed, or time ran out."
    return StepError(f"{what} Check the cluster's health.", retryable=True)
