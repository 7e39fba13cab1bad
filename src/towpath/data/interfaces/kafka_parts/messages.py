"""Between messages and rows."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from towpath.data.casting import text_of
from towpath.data.columns import find, visible
from towpath.data.interfaces.base import json_records
from towpath.data.interfaces.kafka_parts.settings import KafkaSettings
from towpath.data.values import JSON, as_json
from towpath.sdk import ORIGIN, Rows, Step, StepError

if TYPE_CHECKING:
    from confluent_kafka import Message

_METADATA = ("kafka_partition", "kafka_offset", "kafka_timestamp")
_OVERHEAD_BYTES = 200


class Decoder:
    """One for a step, which may call `rows` many times."""

    def __init__(self, settings: KafkaSettings, step: Step) -> None:
        self._settings, self._step = settings, step
        self._origins: dict[int | None, int] = {}

    def rows(self, batches: Iterable[Sequence["Message"]]) -> Rows:
        """It takes at least one batch. Of JSON, no row leaves before the last batch has settled the types."""
        own, frames = self._settings, map(self._frame, batches)
        if own.messages == "text":
            rows: Rows = (self._text(each) for each in frames)
        else:
            rows = json_records.typed((part for each in frames for part in self._json(each)), own.topic, self._step)
        for batch in rows:
            if own.metadata and _METADATA[0] in batch.columns:
                yield batch.with_columns(pl.col(_METADATA[2]).cast(pl.Int64).cast(pl.Datetime("ms", "UTC")))
            else:
                yield batch

    def first_origin(self, partition: int | None) -> int:
        """That of offset 0."""
        if partition not in self._origins:
            source = f"partition {partition} of {self._settings.topic}"
            self._origins[partition] = self._step.origin(source, "message") + 1
        return self._origins[partition]

    def _frame(self, messages: Sequence["Message"]) -> pl.DataFrame:
        own, partitions = self._settings, [each.partition() for each in messages]
        for partition in set(partitions):
            self.first_origin(partition)
        offsets = pl.Series(_METADATA[1], [each.offset() for each in messages], pl.Int64)
        columns = [pl.Series("value", [each.value() for each in messages], pl.Binary)]
        if own.key_column:
            columns.append(pl.Series("key", [each.key() for each in messages], pl.Binary))
        if own.metadata:
            times = pl.Series(_METADATA[2], [each.timestamp()[1] for each in messages], pl.Int64).replace(-1, None)
            columns += [pl.Series(_METADATA[0], partitions, pl.Int64), offsets, times]
        starts = pl.Series(list(map(self._origins.__getitem__, partitions)), dtype=pl.Int64)
        frame = pl.DataFrame([*columns, (starts + offsets).cast(pl.UInt64).alias(ORIGIN)])
        for name in ("value", "key")[: 1 + bool(own.key_column)]:
            try:
                frame = frame.cast({name: pl.String})
            except pl.exceptions.PolarsError:
                bad = pl.Series(
                    [each is not None and each.decode(errors="ignore").encode() != each for each in frame[name]]
                )
                frame = self._step.reject(frame, bad, column=None, reason=f"its {name} is not UTF-8 text")
                frame = frame.cast({name: pl.String})
        return frame

    def _text(self, frame: pl.DataFrame) -> pl.DataFrame:
        own = self._settings
        names = [own.text_column, *filter(None, [own.key_column]), *_METADATA * own.metadata, ORIGIN]
        if len(set(names)) < len(names):
            raise StepError("`text_column`, `key_column` and the columns of `metadata` must differ.")
        return frame.rename(dict(zip(frame.columns, names, strict=True)))

    def _json(self, frame: pl.DataFrame) -> Rows:
        own = self._settings
        blank = frame["value"].str.strip_chars_start(" \t\r\n\x0b\x0c").fill_null("") == ""
        frame = self._step.reject(frame, blank, column=None, reason="it is empty, as a tombstone is")
        documents = frame["value"].cast(pl.Binary).to_list()
        for sources in json_records.split(documents, frame[ORIGIN], own.topic, self._step) if documents else ():
            if own.key_column or own.metadata:
                beside = sources.select(ORIGIN).join(frame.drop("value"), on=ORIGIN, maintain_order="left")
                yield self._with_extras(sources, beside)
            else:
                yield sources

    def _with_extras(self, sources: pl.DataFrame, beside: pl.DataFrame) -> pl.DataFrame:
        key_column, differs = self._settings.key_column, None
        texts = beside.select(
            as_json(pl.col(name), beside.schema[name]).fill_null("null").alias(name) for name in visible(beside.columns)
        )
        if key_column and key_column in sources.columns:
            inside = sources[key_column].alias("value")
            differs = (
                inside.is_not_null()
                & (text_of(inside.ext.to(JSON)).ne_missing(beside["key"]))
                & beside["key"].is_not_null()
            )
            sources = sources.with_columns(inside.fill_null(texts["key"]).alias(key_column))
        elif key_column:
            sources = json_records.with_column(sources, key_column, texts["key"], "key_column")
        for name in _METADATA * self._settings.metadata:
            sources = json_records.with_column(sources, name, texts[name], "metadata")
        if differs is None:
            return sources
        reason = "the message's key differs from this field. Give `key_column` another name"
        return self._step.reject(sources, differs, column=key_column, reason=reason)


def encoded(rows: pl.DataFrame, settings: KafkaSettings, step: Step) -> pl.DataFrame:
    """With the columns `value`, `key` and `ORIGIN`. The key's column stays in a JSON value too."""
    key = find(settings.key_column, rows.columns) if settings.key_column and rows.width > 1 else None
    if settings.messages == "json" or rows.width == 1:
        values = json_records.documents(rows)
    else:
        text = find(settings.text_column, rows.columns)
        if set(visible(rows.columns)) - {text, key}:
            raise StepError(
                "`messages: text` sends only `text_column` and `key_column`. Leave out the rest with `select`."
            )
        values = text_of(rows[text])
    keys = text_of(rows[key]) if key else pl.repeat(None, rows.height, dtype=pl.String, eager=True)
    messages = pl.DataFrame([values.alias("value"), keys.alias("key"), rows[ORIGIN]])
    size = messages["value"].str.len_bytes().fill_null(0) + messages["key"].str.len_bytes().fill_null(0)
    large = size > settings.max_message_bytes - _OVERHEAD_BYTES
    step.reject(rows, large, column=None, reason="its message would be larger than `max_message_bytes`")
    return messages.filter(~large)
