"""`subscribe`: a member of a consumer group, which commits a message's offset once the sinks hold its rows."""

import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile

import polars as pl
from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from towpath.data.formats.json import alike
from towpath.data.interfaces.base.json_records import documents
from towpath.data.interfaces.kafka import Kafka
from towpath.data.interfaces.kafka_parts.messages import Decoder
from towpath.errors import StepError
from towpath.jobs import Live
from towpath.runner.flow import StepFailed
from towpath.runner.realtime.delivery import Delivery
from towpath.runner.realtime.pipeline import Pipeline
from towpath.runner.realtime.request import MALFORMED, OK, UNAVAILABLE, Request
from towpath.runner.realtime.tally import Tally
from towpath.sdk import ORIGIN

_LARGEST_BATCH = 1000
_WAIT_SECONDS = 0.1
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 10.0
_OVERTAKEN = ("REBALANCE_IN_PROGRESS", "ILLEGAL_GENERATION", "UNKNOWN_MEMBER_ID", "_ASSIGNMENT_LOST")
_COORDINATOR_AWAY = (
    *("COORDINATOR_LOAD_IN_PROGRESS", "COORDINATOR_NOT_AVAILABLE", "NOT_COORDINATOR", "REQUEST_TIMED_OUT"),
    *("_WAIT_COORD", "_TIMED_OUT", "_TIMED_OUT_QUEUE", "_TRANSPORT"),
)
"""As when the brokers restart in turn. The offsets go with a later commit."""


class Subscriber:
    def __init__(self, topic: Kafka, live: Live, start: str, pipeline: Pipeline, tally: Tally) -> None:
        self._topic, self._pipeline, self._tally, self._step = topic, pipeline, tally, pipeline.source
        self._delivery, self._decoder = Delivery(pipeline, tally, in_order=True), Decoder(topic.settings, self._step)
        self._skips, settings = start == "newest" and not live.has_subscribed, topic.settings
        self._is_plain = settings.messages == "json" and not (settings.key_column or settings.metadata)
        self._uncommitted: dict[int, int] = {}
        self._due: dict[int, int] = {}
        self._trouble: str | None = None
        self._configuration = {
            # Two workflows in one group would each get only some of the messages.
            "group.id": f"{topic.settings.group}.{live.workflow}",
            "auto.offset.reset": "earliest",
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
            # It does not poll while it waits for a sink. By default it would be put out of its group in 5 minutes.
            "max.poll.interval.ms": 86_400_000,
        }

    def serve(self) -> None:
        cluster = self._topic.cluster()
        with self._topic.explaining(), cluster.consumer(self._configuration) as consumer:
            if (offsets := cluster.offsets(consumer)) is None:
                raise StepError(f"There is no topic {self._topic.address}. Check `topic`.", retryable=True)
            if self._skips:
                self._skip_what_is_there(consumer, offsets, cluster.patience)
            consumer.subscribe(
                [self._topic.settings.topic], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
            )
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

    def _skip_what_is_there(self, consumer: Consumer, offsets: dict[int, range], patience: float) -> None:
        """By a commit, so that no later start skips what has arrived since."""
        found = consumer.committed([TopicPartition(self._topic.settings.topic, each) for each in offsets], patience)
        if all(each.offset < 0 for each in found):
            self._uncommitted = {partition: readable.stop for partition, readable in offsets.items()}
            self._commit(consumer, _OVERTAKEN)
            self._uncommitted.clear()
            self._step.log(f"The group has no offsets, so it skips up to {sum(map(len, offsets.values())):,} messages.")

    def _take(self, consumer: Consumer, messages: list[Message]) -> None:
        for error in filter(None, map(Message.error, messages)):
            raise KafkaException(error)
        self._tell_of_expired(consumer, messages)
        since, requests, pause = time.monotonic(), self._transformed(messages), _FIRST_PAUSE_SECONDS
        while True:
            done = self._deliver(requests)
            for message in messages[:done]:
                self._uncommitted[message.partition() or 0] = (message.offset() or 0) + 1
            self._commit(consumer)
            self._tally.statuses += [max(each.status, OK) for each in requests[:done]]
            self._tally.latencies += [time.monotonic() - since] * done
            messages, requests = messages[done:], requests[done:]
            self._tell(requests[0] if requests else None)
            if not requests or not self._wait(pause, len(requests)):
                return
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            self._try_again(messages, requests)

    def _tell_of_expired(self, consumer: Consumer, messages: list[Message]) -> None:
        """The client goes on at the oldest message without a word. Other gaps come of compaction and transactions."""
        for partition, first in dict(zip(map(Message.partition, messages[::-1]), messages[::-1], strict=True)).items():
            if (due := self._due.get(partition or 0, -1)) < 0 or due >= (offset := first.offset() or 0):
                continue
            place = TopicPartition(self._topic.settings.topic, partition or 0)
            if (oldest := min(consumer.get_watermark_offsets(place, cached=True)[0], offset)) > due:
                what = f"Messages {due + 1:,} to {oldest:,} of partition {partition} expired before they were taken."
                self._step.log(f"{what} Raise the topic's retention.", level="error")

    def _deliver(self, requests: list[Request]) -> int:
        """How many, from the first on, are dealt with."""
        good, done = _before_failure(requests), 0
        while done < len(good):
            self._delivery.deliver([request for request in good[done:] if request.writes])
            done += len(_before_failure(good[done:]))
            if done < len(good) and not self._set_aside(good[done]):
                break
        return done

    def _tell(self, stuck: Request | None) -> None:
        trouble = None
        if stuck:
            advice = "" if stuck.status == UNAVAILABLE else " Fix the workflow, or give `subscribe` `on_error: reject`."
            trouble = f"It stops at {self._step.context.origins.describe(stuck.origin)}. {stuck.answer}{advice}"
        if trouble != self._trouble:
            self._trouble = trouble
            if trouble:
                self._step.log(trouble, level="error")
            self._step.health(not trouble)

    def _wait(self, seconds: float, pending: int) -> bool:
        """False if the step is stopped meanwhile."""
        until = time.monotonic() + seconds
        while not (is_stopping := self._step.stopping) and time.monotonic() < until:
            time.sleep(_WAIT_SECONDS)
            if self._tally.is_due:
                self._tally.report(pending)
        return not is_stopping

    def _try_again(self, messages: list[Message], requests: list[Request]) -> None:
        """A sink that holds a message already does not get it again."""
        anew = [index for index, request in enumerate(requests) if request.has_failed and not request.writes]
        for request in (request for request in requests if request.has_failed):
            request.status = OK
        for index, request in zip(anew, self._transformed([messages[index] for index in anew]), strict=True):
            requests[index] = request

    def _transformed(self, messages: Sequence[Message]) -> list[Request]:
        first = self._decoder.first_origin
        requests = [Request(first(each.partition()) + (each.offset() or 0), each.value() or b"") for each in messages]
        by_origin = {request.origin: request for request in requests}
        for rows in self._rows(messages, requests):
            own = [by_origin[origin] for origin in rows[ORIGIN]]
            if self._step.job.reject and not self._is_plain:  # A replay needs its key and metadata too.
                for request, text in zip(own, documents(rows), strict=True):
                    request.body = text.encode()
            self._pipeline.take_rows(own, rows)
        for request in (request for request in requests if request.has_failed):
            self._set_aside(request)
        return requests

    def _rows(self, messages: Sequence[Message], requests: list[Request]) -> list[pl.DataFrame]:
        """Messages whose values are alike are decoded together, as a read of the topic would decode them."""
        settings = self._topic.settings
        groups = [list(range(len(messages)))] if messages else []
        if settings.messages == "json":

            def refuse(index: int, reason: str) -> None:
                self._pipeline.refuse(requests[index], MALFORMED, reason)

            bodies = [request.body for request in requests]
            if self._is_plain:
                return alike.batches(bodies, [request.origin for request in requests], refuse)
            groups = [rows[ORIGIN].to_list() for rows in alike.batches(bodies, range(len(bodies)), refuse)]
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

    def _commit(self, consumer: Consumer, passing: Sequence[str] = (*_OVERTAKEN, *_COORDINATOR_AWAY)) -> None:
        topic = self._topic.settings.topic
        self._due |= self._uncommitted
        if offsets := [TopicPartition(topic, *each) for each in self._uncommitted.items()]:
            try:
                consumer.commit(offsets=offsets, asynchronous=False)
                self._uncommitted.clear()
            except KafkaException as error:
                if error.args[0].name() not in passing:
                    raise

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._due.clear()
        with suppress(KafkaException):
            found = consumer.committed(partitions, self._topic.cluster().patience) if partitions else []
            self._due = {each.partition: each.offset for each in found}

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        with suppress(KafkaException):  # Their next owner then repeats those messages.
            self._commit(consumer)
        self._lost(consumer, partitions)

    def _lost(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._uncommitted.clear()


def _before_failure(requests: list[Request]) -> list[Request]:
    return list(takewhile(lambda request: not request.has_failed, requests))
