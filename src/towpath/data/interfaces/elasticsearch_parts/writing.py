"""Documents into an index through `_bulk`, and replacing an index by swapping an alias."""

import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from towpath.data.interfaces.base.remote import digest
from towpath.data.interfaces.elasticsearch_parts.client import BUSY, Client, Refused
from towpath.data.values import as_json
from towpath.sdk import Rows, StepError
from towpath.sdk.step import Intent

COLUMNS = "towpath_columns"
"""In a mapping's `_meta`. The mapping itself keeps neither their order, nor those that never had a value."""

_INHERITED = (
    "number_of_shards",
    "number_of_replicas",
    "auto_expand_replicas",
    "analysis",
    "similarity",
    "mapping",
    "sort",
    "codec",
    "knn",
    "default_pipeline",
    "final_pipeline",
    "refresh_interval",
    "max_result_window",
    "max_ngram_diff",
    "max_shingle_diff",
)


def field_type(dtype: pl.DataType) -> str | None:
    """Where the server would guess wrong from the first value."""
    if dtype in (pl.Date, pl.Datetime):
        return "date"
    return "double" if dtype.is_float() or dtype.is_decimal() else None


class Index:
    def __init__(self, client: Client, name: str, intent: Intent) -> None:
        self._client, self._name, self._intent = client, name, intent
        self._successor = f"{name}-towpath-{digest(intent.id)[:16]}"

    def add(self, rows: Rows, request_bytes: int, *, merging: bool) -> None:
        if not self._client.indexes(self._name):
            try:
                self._create(self._name, {}, {})
            except Refused as error:
                if error.kind != "resource_already_exists_exception":
                    raise
        self._send(self._name, rows, request_bytes, merging=merging)

    def replace(self, rows: Rows, request_bytes: int) -> None:
        old = self.replaceable()
        if self._successor not in old:
            self.discard()
            before: dict[str, Any] = next(iter(old.values()), {})
            settings = {
                key: value for key, value in before.get("settings", {}).get("index", {}).items() if key in _INHERITED
            }
            # While it is hidden, no wildcard finds it.
            self._create(self._successor, settings | {"hidden": True}, before.get("mappings", {}))
            self._send(self._successor, rows, request_bytes, merging=False)
            aliases = {self._name: {}} | before.get("aliases", {})
            actions = [{"add": {"index": self._successor, "alias": name} | own} for name, own in aliases.items()]
            actions += [{"remove_index": {"index": name}} for name in old]
            self._client.change("POST", "_aliases", {"actions": actions})
        self._client.change("PUT", f"{self._successor}/_settings", {"index": {"hidden": False}})

    def replaceable(self) -> dict[str, Any]:
        old = self._client.indexes(self._name)
        if len(old) > 1 or not all(re.fullmatch(rf"{re.escape(self._name)}(-towpath-\w+)?", name) for name in old):
            what = f"{self._client.address} stands for indexes that Towpath did not make, which `replace` would delete."
            raise StepError(f"{what} Name an index itself, or use `mode: merge`.")
        return old

    def discard(self) -> None:
        found = self._client.indexes(self._successor).get(self._successor)
        if found and self._name not in found["aliases"]:
            self._client.change("DELETE", self._successor)

    def _create(self, name: str, settings: dict[str, Any], mappings: dict[str, Any]) -> None:
        columns = self._intent.facts["columns"]
        # Else a text that looks like a date would decide that all the later ones must be dates.
        mappings = (
            {"date_detection": False} | mappings | {"_meta": mappings.get("_meta", {}) | {COLUMNS: list(columns)}}
        )
        self._client.change("PUT", name, {"settings": {"index": settings}, "mappings": mappings})
        # Afterwards, so that a template has the first word.
        known = self._client.indexes(name)[name]["mappings"].get("properties", {})
        if missing := {
            key: {"type": kind} for key, kind in columns.items() if kind and key.partition(".")[0] not in known
        }:
            self._client.change("PUT", f"{name}/_mapping", {"properties": missing})

    def _send(self, name: str, rows: Rows, request_bytes: int, *, merging: bool) -> None:
        for items in self._requests(rows, request_bytes, merging):
            for _ in self._client.attempts():
                if (items := self._bulk(name, items)).is_empty():
                    break
            else:
                raise Refused(self._client.address, 429, "too many requests")
        if self._client.call("POST", f"{name}/_refresh").get("_shards", {}).get("failed"):
            raise Refused(self._client.address, 503, "a shard failed to refresh")

    def _requests(self, rows: Rows, request_bytes: int, merging: bool) -> Iterator[pl.DataFrame]:
        # The same rows get the same ids, and overwrite what an earlier try has left, in whatever order they come.
        derived = pl.lit(digest(self._intent.facts["receipt"])[:20] + "-") + pl.col("row").cast(pl.String).str.zfill(9)
        start, middle, end = (
            ('{"update":{"retry_on_conflict":3,"_id":', '}}\n{"doc_as_upsert":true,"doc":', "}\n")
            if merging
            else ('{"index":{"_id":', "}}\n", "\n")
        )
        done = 0
        for batch in rows:
            id_ = as_json(pl.col("id") if "id" in batch.columns else derived, pl.String)
            items = batch.with_row_index("row", done + 1).select(
                "row", item=start + id_ + middle + pl.col("document") + end
            )
            done += batch.height
            ends, first = items["item"].str.len_bytes().cast(pl.Int64).cum_sum(), 0
            while first < items.height:
                room = (ends[first - 1] if first else 0) + request_bytes
                yield items[first : (first := max(first + 1, ends.search_sorted(room, "right")))]

    def _bulk(self, name: str, items: pl.DataFrame) -> pl.DataFrame:
        """Gives the items that the server was too busy for, or that met another program's change."""
        body = items["item"].str.join("").cast(pl.Binary).item()
        answer = self._client.call(
            "POST", f"{name}/_bulk", body, filter_path="errors,error,items.*.status,items.*.error"
        )
        results = [result for item in answer.get("items", ()) for result in item.values()]
        if len(results) != items.height:
            raise Refused(self._client.address, 502, "its answer leaves out documents")
        again = []
        for position, result in enumerate(results) if answer.get("errors") else ():
            status, kind = result["status"], result.get("error", {}).get("type", "")
            if status in (*BUSY, 409) and kind != "cluster_block_exception":
                again.append(position)
            elif status == 400:
                raise self._refused_row(items["row"][position], result["error"])
            elif "error" in result:
                raise Refused(self._client.address, status, kind)
        return items.select(pl.all().gather(pl.Series(again, dtype=pl.UInt32)))

    def _refused_row(self, row: int, error: dict[str, Any]) -> StepError:
        field = re.search(r"(?:field|mapping for|introduction of) \[(.*?)\]", error.get("reason") or "")
        column = f", column '{field[1]}'" if field and field[1] in self._intent.facts["columns"] else ""
        what = f"{self._client.address} refused row {row:,} of those written{column}: {error.get('type')}."
        return StepError(f"{what} Check the index's mapping; a data stream cannot be written.")
