"""An index in Elasticsearch or OpenSearch."""

from contextlib import closing
from itertools import chain
from typing import Annotated, Any, Self

import httpx2
import polars as pl
from pydantic import model_validator

from towpath.data.columns import all_as_text
from towpath.data.formats.batches import origins
from towpath.data.interfaces.base import json_records
from towpath.data.interfaces.base.remote import CaFile, State, digest
from towpath.data.interfaces.base.remote_table import RemoteTable, TableSettings
from towpath.data.interfaces.elasticsearch_parts.client import Client
from towpath.data.interfaces.elasticsearch_parts.reading import scroll, search
from towpath.data.interfaces.elasticsearch_parts.writing import COLUMNS, Index, field_type
from towpath.data.interfaces.http_parts import failures
from towpath.data.values import as_json
from towpath.sdk import ORIGIN, Field, Rows, Secret, Step, StepError
from towpath.sdk.step import Intent

_URL = r"^https?://[^@?#\s]+$"
_LONGEST_ID = 512
_MOST_INDEXES = 10_000


class ElasticsearchSettings(TableSettings):
    url: Annotated[str, Field(pattern=_URL, description="The server. With `http://`, nothing is encrypted.")]
    index: Annotated[
        str,
        Field(
            pattern=r'^\.?[^_.\-+\\/?"<>|#%\sA-Z][^\\/?"<>|#%\sA-Z]*$',
            description="An index or an alias, or for reading a pattern such as `logs-*`.",
        ),
    ]
    user: Annotated[str | None, Field(description="Who logs in.")] = None
    password: Annotated[Secret | None, Field(description="The user's password.")] = None
    api_key: Annotated[Secret | None, Field(description="An encoded API key, in place of `user`.")] = None
    ca_file: CaFile = None
    query: Annotated[
        dict[str, Any] | None, Field(description="Which documents are read, such as `{term: {country: BE}}`.")
    ] = None
    id_column: Annotated[str | None, Field(description="For reading: a column to add, with each `_id`.")] = None
    page_size: Annotated[int, Field(ge=1, le=10_000, description="The documents that one request reads.")] = 5000
    request_mb: Annotated[int, Field(ge=1, le=100, description="The size of one request that writes.")] = 5
    kibana_url: Annotated[
        str | None,
        Field(pattern=_URL, description="For `kibana` steps, which send it this login. For a space, add `/s/SPACE`."),
    ] = None
    kibana_ca_file: CaFile = None

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if bool(self.user) != bool(self.password) or (self.user and self.api_key):
            raise ValueError("Give `user` with `password`, or `api_key`, or none of them")
        return self


class Elasticsearch(RemoteTable[ElasticsearchSettings]):
    """An index in Elasticsearch or OpenSearch."""

    model = ElasticsearchSettings
    step_settings = ("types", "mode", "keys")
    example = {"url": "https://search.example.org:9200", "index": "invoices", "api_key": "${secrets.search_key}"}
    guarantee = (
        "A read is one scroll over an unchanging view; a failed shard, a skipped cluster or a time-out fails it."
        " `replace` fills a new index and swaps an alias, so readers see the old documents or the new. `append` and"
        " `merge` have no transaction: documents appear as they are sent, and a failure leaves a part of them."
        " Publishing again, or a retry with the same rows, completes the write and doubles nothing."
    )
    limitations = [
        "It is tested against OpenSearch, not Elasticsearch. Logins and TLS are tested against a stand-in before it.",
        "`keys` make the `_id` in every mode, and must be distinct. `append` then overwrites a document of that id;"
        " `merge` updates its fields, and the server may respell its numbers, as in 1.1 for 1.10. An object is merged"
        " too, so it keeps the keys that the new one lacks.",
        "To tell an index from an earlier one of its name, a `change` trigger needs the right to read its settings.",
        "`replace` turns `index` into an alias, and deletes the index that it stood for. Mappings, aliases, shards and"
        " analysis are carried over. The user needs the right to manage `INDEX-towpath-*`.",
        "A document that the mapping refuses fails the run as it publishes, whatever `on_error` says.",
        "In a new index, text is never taken for a date. Set `types` for the columns that are dates.",
        "All documents are fetched before the first row is handed on, since any may bring a new column. A preview"
        " takes only the first, and has their columns.",
        "Writing needs the privileges `write`, `view_index_metadata` and, for the refresh, `maintenance`.",
        "Fields that the mapping keeps out of `_source` are not read, nor are the closed indexes of a pattern.",
        "A data stream can be read, but not written.",
    ]

    @property
    def address(self) -> str:
        return f"{self.settings.url.rstrip('/')}/{self.settings.index}"

    @property
    def keys(self) -> list[str]:
        return self.settings.keys

    def _client(self) -> closing[Client]:
        return closing(Client(self.settings, self.address))

    def read(self, step: Step) -> Rows:
        with self._client() as client:
            for batch in json_records.typed(self._sources(client, step), self.settings.index, step):
                yield batch if batch.height or batch.width > 1 else json_records.no_rows(self._fields(client))

    def _sources(self, client: Client, step: Step) -> Rows:
        own = self.settings
        position = step.origin(own.index, "document") + 1
        with closing(scroll(client, own.index, own.query, own.page_size)) as pages:
            for hits in pages:
                numbers = origins(range(position, position := position + len(hits)))
                for batch in json_records.split([bytes(hit.source) for hit in hits], numbers, own.index, step):
                    if own.id_column:
                        ids = pl.Series([hit.id for hit in hits]).gather(batch[ORIGIN] - numbers[0])
                        texts = pl.select(as_json(pl.lit(ids), pl.String)).to_series()
                        yield json_records.with_column(batch, own.id_column, texts, "id_column")
                    else:
                        yield batch

    def _fields(self, client: Client) -> list[str]:
        mappings = [each["mappings"] for each in client.call("GET", f"{self.settings.index}/_mapping").values()]
        names = (each.get("_meta", {}).get(COLUMNS) or each.get("properties", ()) for each in mappings)
        return list(dict.fromkeys(filter(None, chain(*names, [self.settings.id_column]))))

    def ping(self) -> str:
        with self._client() as client:
            if page := search(client, self.settings.index, self.settings.query, {"size": 0}):
                return f"Documents at {self.address}: {page.total:,}."
        return f"There is no index {self.address} yet. The first write creates it."

    def look(self) -> State:
        # Each write to a document gives it a higher sequence number.
        marks = {"terms": {"field": "_index", "size": _MOST_INDEXES}, "aggs": {"writes": {"sum": {"field": "_seq_no"}}}}
        with self._client() as client:
            page = search(client, self.settings.index, self.settings.query, {"size": 0, "aggs": {"indexes": marks}})
            if not page:
                return State()
            uuids = client.uuids(self.settings.index)
        # The numbers start anew in an index that is made anew.
        found = [(each, uuids.get(each["key"])) for each in page.aggregations.get("indexes", {}).get("buckets", ())]
        return State(digest(found), {self.address: 0})

    def check_writable(self) -> None:
        if self.settings.query or set("*,:") & set(self.settings.index):
            raise StepError(
                "A resource with a `query` or a pattern can only be read. Write to one with a plain `index`."
            )

    def prepare(self, rows: Rows, intent: Intent, step: Step) -> Rows:
        if self.replaces:
            with self._client() as client:
                Index(client, self.settings.index, intent).replaceable()
        seen = pl.Series(dtype=pl.UInt64)
        for batch in rows:
            intent.facts["columns"] = {name: field_type(dtype) for name, dtype in batch.drop(ORIGIN).schema.items()}
            if keys := intent.facts["keys"]:
                unfit = ~_ids(batch, keys).str.len_bytes().is_between(1, _LONGEST_ID)
                fitting = step.reject(batch, unfit, column=keys[0], reason=f"an id must have 1 to {_LONGEST_ID} bytes")
                seen.append((ids := _ids(fitting, keys)).hash())
                yield pl.DataFrame([ids, json_records.documents(fitting), fitting[ORIGIN]])
            else:
                yield pl.DataFrame([json_records.documents(batch), batch[ORIGIN]])
        if seen.sort().n_unique() < len(seen):
            raise StepError(f"Several rows for {self.address} have the same `keys`. Put `deduplicate` before the step.")

    def publish(self, intent: Intent) -> None:
        rows, request_bytes = self.staged_rows(intent), self.settings.request_mb << 20
        with self._client() as client:
            index = Index(client, self.settings.index, intent)
            if self.replaces:
                index.replace(rows, request_bytes)
            else:
                index.add(rows, request_bytes, merging=self.mode == "merge")

    def discard(self, intent: Intent) -> None:
        if self.replaces:
            with self._client() as client:
                Index(client, self.settings.index, intent).discard()

    def explain(self, error: Exception) -> StepError | None:
        if isinstance(error, httpx2.InvalidURL):
            return StepError(f"{self.address} is no valid URL. Check `url` and `index`.")
        return failures.explain(error, self.address) if isinstance(error, httpx2.HTTPError) else None


def _ids(rows: pl.DataFrame, keys: list[str]) -> pl.Series:
    """The one key's text, or a JSON array of the texts of several."""
    texts = all_as_text(pl.DataFrame([rows[key] for key in keys]))
    several = as_json(pl.concat_list(pl.all()), pl.List(pl.String))
    return texts.select(id=several if len(keys) > 1 else pl.first()).to_series()


INTERFACE = Elasticsearch
