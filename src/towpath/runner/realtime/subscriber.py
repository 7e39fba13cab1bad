"""`subscribe`: a member of a consumer group, which commits a message's offset once the sinks hold its rows."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import polars as pl
from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from towpath.data.formats.json import alike
from towpath.data.interfaces.kafka import Kafka
from towpath.data.interfaces.kafka_parts.messages import Decoder
from towpath.errors import StepError
from towpath.runner.flow import StepFailed
from towpath.runner.realtime.delivery import Delivery
from towpath.runner.realtime.pipeline import Pipeline
from towpath.runner.realtime.request import MALFORMED, OK, UNAVAILABLE, Request
from towpath.runner.realtime.tally import Tally
from towpath.sdk import ORIGIN

_LARGEST_BATCH = 1000
_WAIT_SECONDS = 0.1
_OVERTAKEN = ("REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", "_ASSIGNMENT_LOST")


class Subscriber:
    def __init__(self, topic: Kafka, workflow: str, start: str, pipeline: Pipeline, tally: Tally) -> None:
        self._topic, self._pipeline, self._tally, self._step = topic, pipeline, tally, pipeline.source
        self._delivery, self._decoder = Delivery(pipeline, tally, in_order=True), Decoder(topic.settings, self._step)
        self._uncommitted: dict[int, int] = {}
        self._configuration = {
            # Two workflows in one group would each get only some of the messages.
            "group.id": f"{topic.settings.group}.{workflow}",
            "auto.offset.reset": "earliest" if start == "oldest" else "latest",
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
        }

    def serve(self) -> None:
        cluster = self._topic.cluster()
        with self._topic.explaining(), cluster.consumer(self._configuration) as consumer:
            if cluster.offsets(consumer) is None:
                raise StepError(f"There is no topic {self._topic.address}. Check `topic`.", retryable=True)
            consumer.subscribe([self._topic.settings.topic], on_revoke=self._revoked, on_lost=self._lost)
            self._step.health(True)
            try:
                while not self._step.stopping:
                    if first := consumer.consume(1, _WAIT_SECONDS):
                        self._take(consumer, first + consumer.consume(_LARGEST_BATCH - 1, 0))
                    cluster.check()
                    if self._tally.is_due:
                        self._commit(consumer)
                        self._tally.report(0)
            finally:
                self._tally.report(0)

    def _take(self, consumer: Consumer, messages: list[Message]) -> None:
        for error in filter(None, map(Message.error, messages)):
            raise KafkaException(error)
        since, requests = time.monotonic(), self._transformed(messages)
        good = list(takewhile(lambda request: not request.has_failed, requests))
        done = 0
        while done < len(good):
            self._delivery.deliver([request for request in good[done:] if request.writes])
            done += len(list(takewhile(lambda request: not request.has_failed, good[done:])))
            if done < len(good) and not self._set_aside(good[done]):
                break
        for message in messages[:done]:
            self._uncommitted[message.partition() or 0] = (message.offset() or 0) + 1
        self._commit(consumer)
        self._tally.statuses += [max(each.status, OK) for each in requests[: done + 1]]
        self._tally.latencies += [time.monotonic() - since] * done
        if done < len(requests):
            stuck = requests[done]
            advice = "" if stuck.status == UNAVAILABLE else " Fix the workflow, or give `subscribe` `on_error: reject`."
            place = self._step.context.origins.describe(stuck.origin)
            raise StepError(f"It stops at {place}. {stuck.answer}{advice}", retryable=True)

    def _transformed(self, messages: Sequence[Message]) -> list[Request]:
        first = self._decoder.first_origin
        requests = [Request(first(each.partition()) + (each.offset() or 0), each.value() or b"") for each in messages]
        by_origin = {request.origin: request for request in requests}
        for rows in self._rows(messages, requests):
            self._pipeline.take_rows([by_origin[origin] for origin in rows[ORIGIN]], rows)
        for request in (request for request in requests if request.has_failed):
            self._set_aside(request)
        return requests

    def _rows(self, messages: Sequence[Message], requests: list[Request]) -> list[pl.DataFrame]:
        """Messages whose values are alike are decoded together, as a read of the topic would decode them."""
        settings = self._topic.settings
        groups = [list(range(len(messages)))]
        if settings.messages == "json":

            def refuse(index: int, reason: str) -> None:
                self._pipeline.refuse(requests[index], MALFORMED, reason)

            bodies = [request.body for request in requests]
            if not (settings.key_column or settings.metadata):
                return alike.batches(bodies, [request.origin for request in requests], refuse)
            groups = [rows[ORIGIN].to_list() for rows in alike.batches(bodies, groups[0], refuse)]
        decoded: list[pl.DataFrame] = []
        while groups:
            group = groups.pop()
            try:
                with self._step.calling() as call:
                    rows = list(self._decoder.rows([[messages[index] for index in group]]))
                reason = call.rejects[0][1] if call.rejects else None
            except StepFailed as failed:
                if not isinstance(failed.__cause__, StepError):
                    raise
                reason = str(failed.__cause__)
            if reason is None:
                decoded += rows
            elif len(group) == 1:
                self._pipeline.refuse(requests[group[0]], MALFORMED, reason)
            else:
                groups += [group[: len(group) // 2], group[len(group) // 2 :]]
        return decoded

    def _set_aside(self, request: Request) -> bool:
        """Whether a message that has failed goes to the error store. One that only met an outage must come again."""
        if request.status == UNAVAILABLE or not self._step.job.reject:
            return False
        self._pipeline.refuse(request, request.status, request.answer)
        return True

    def _commit(self, consumer: Consumer) -> None:
        topic = self._topic.settings.topic
        if offsets := [TopicPartition(topic, *each) for each in self._uncommitted.items()]:
            try:
                consumer.commit(offsets=offsets, asynchronous=False)
                self._uncommitted.clear()
            except KafkaException as error:
                if error.args[0].name() not in _OVERTAKEN:
                    raise

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        with suppress(KafkaException):  # Their next owner then repeats those messages.
            self._commit(consumer)
        self._lost(consumer, partitions)

    def _lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._uncommitted.clear()
