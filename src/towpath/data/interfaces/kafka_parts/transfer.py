"""Fetching a topic up to given offsets, and sending until all is confirmed."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse

import polars as pl
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from towpath.data.interfaces.kafka_parts.cluster import Cluster
from towpath.sdk import Rows

_MESSAGES_A_CALL, _MESSAGES_A_BATCH, _BYTES_A_BATCH = 1000, 30_000, 8 << 20
_MESSAGES_A_PART = 10_000


def fetch(cluster: Cluster, consumer: Consumer, offsets: dict[int, range]) -> Iterator[list[Message]]:
    """The consumer must have `enable.partition.eof`: a partition may end in offsets that hold no message."""
    topic, ends = cluster.settings.topic, {partition: each.stop for partition, each in offsets.items()}
    unfinished = {partition for partition, each in offsets.items() if each}
    consumer.assign([TopicPartition(topic, each, offsets[each].start) for each in unfinished])
    batch: list[Message] = []
    size, deadline = 0, time.monotonic() + cluster.patience
    while unfinished:
        before = len(batch), len(unfinished)
        messages, finished, overrun = _before_ends(consumer.consume(_MESSAGES_A_CALL, 0.05), ends)
        batch += messages
        size += sum(map(len, messages))
        unfinished -= finished
        if overrun:  # A pause is slow, and a partition that nobody writes to needs none.
            consumer.pause([TopicPartition(topic, each) for each in overrun])
        cluster.check()
        if before == (len(batch), len(unfinished)):
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            continue
        if len(batch) >= _MESSAGES_A_BATCH or size >= _BYTES_A_BATCH:
            yield batch
            batch, size = [], 0
        deadline = time.monotonic() + cluster.patience
    yield batch


def ahead(batches: Iterator[list[Message]]) -> Generator[list[Message]]:
    """The next batch is fetched while this one is parsed. Close it before the consumer."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch


def _before_ends(messages: list[Message], ends: dict[int, int]) -> tuple[list[Message], set[int], set[int]]:
    """Those to keep, the partitions that have reached their end, and those that have gone past it."""

    def left(message: Message) -> int:
        return ends[message.partition() or 0] - (message.offset() or 0)

    finished = set()
    if notices := list(filter(Message.error, messages)):
        messages = list(filterfalse(Message.error, messages))
    for notice in notices:
        if (error := notice.error()) and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        if left(notice) <= 0:
            finished.add(notice.partition() or 0)
    # Offsets rise within a partition, so its last message speaks for the others.
    latest = dict(zip(map(Message.partition, messages), messages, strict=True)).values()
    finished.update(each.partition() or 0 for each in latest if left(each) <= 1)
    overrun = {each.partition() or 0 for each in latest if left(each) <= 0}
    return [each for each in messages if left(each) > 0] if overrun else messages, finished, overrun


def send(cluster: Cluster, messages: Rows) -> None:
    """The batches have the columns `value` and `key`."""
    with cluster.producer() as producer:
        for number, part in enumerate(part for batch in messages for part in batch.iter_slices(_MESSAGES_A_PART)):
            if number == 0 and part.height == _MESSAGES_A_PART:
                # All that is queued before the client knows the partitions would go to one or two of them.
                _produce(cluster, producer, part.head(1))
                _confirm(cluster, producer)
                part = part.slice(1)
            _produce(cluster, producer, part)
        _confirm(cluster, producer)


def _produce(cluster: Cluster, producer: Producer, messages: pl.DataFrame) -> None:
    topic, produce = cluster.settings.topic, producer.produce
    for value, key in zip(messages["value"].to_list(), messages["key"].to_list(), strict=True):
        while True:
            try:
                produce(topic, value, key)
                break
            except BufferError:
                producer.poll(0.05)
                cluster.check()
    producer.poll(0)
    cluster.check()


def _confirm(cluster: Cluster, producer: Producer) -> None:
    while producer.flush(0.1):  # Each message is confirmed or given up within `timeout`.
        cluster.check()
    cluster.check()
