"""Configured clients, and our own words for their errors."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from towpath.data.interfaces.base.network import authorities
from towpath.data.interfaces.kafka_parts.settings import KafkaSettings
from towpath.definitions.fields import seconds
from towpath.sdk import StepError

_LOGIN = "The login was refused. Check `user`, `password` and `mechanism`."
_LOGIN_ERRORS = ("_AUTHENTICATION", "SASL_AUTHENTICATION_FAILED", "UNSUPPORTED_SASL_MECHANISM")
_NO_TOPIC = "There is no such topic. Create it, or check `topic`."
_LASTING = dict.fromkeys(_LOGIN_ERRORS, _LOGIN) | {
    "_INVALID_ARG": "The client refused its settings. Check `ca_file`, `certificate_file` and `private_key`.",
    "_UNKNOWN_TOPIC": _NO_TOPIC,
    "UNKNOWN_TOPIC_OR_PART": _NO_TOPIC,
    "TOPIC_AUTHORIZATION_FAILED": "Access to the topic was refused. Check the user's ACLs.",
    "GROUP_AUTHORIZATION_FAILED": "Access to the group was refused. Check `group` and the user's ACLs.",
    "CLUSTER_AUTHORIZATION_FAILED": "Idempotent writes were refused. Check the user's ACLs.",
    "MSG_SIZE_TOO_LARGE": "A message is larger than the topic takes. Lower `max_message_bytes` to find its row.",
    "RECORD_LIST_TOO_LARGE": "A batch is larger than the topic's segments. Lower `max_message_bytes`.",
    "INVALID_TIMESTAMP": "The topic refuses the time of the messages. Set the worker's clock.",
    "POLICY_VIOLATION": "The cluster's policy or quota refuses it. Ask its operator.",
    "INVALID_SESSION_TIMEOUT": "The brokers' `group.min.session.timeout.ms` must be at most 6000.",
    "INVALID_RECORD": "A message was refused. A compacted topic needs `key_column`.",
}
_EARLIEST, _LATEST = -2, -1


class Cluster:
    def __init__(self, settings: KafkaSettings, address: str) -> None:
        self.settings, self.address, self.patience = settings, address, seconds(settings.timeout)
        self._hopeless: KafkaError | None = None

    def _configuration(self) -> dict[str, Any]:
        own = self.settings
        protocol = ("sasl_" if own.user else "") + ("ssl" if own.tls else "plaintext")
        chosen: dict[str, Any] = {"bootstrap.servers": own.brokers, "security.protocol": protocol}
        if own.tls:
            chosen |= {
                "enable.ssl.certificate.verification": True,
                "ssl.endpoint.identification.algorithm": "https",
                "ssl.ca.location": authorities(own.ca_file) or "probe",
            }
        if own.certificate_file:
            chosen |= {"ssl.certificate.location": own.certificate_file, "ssl.key.pem": own.private_key}
        if own.user:
            chosen |= {"sasl.mechanism": own.mechanism, "sasl.username": own.user, "sasl.password": own.password}
        return chosen | {"client.id": "towpath", "enable.metrics.push": False, "log_level": 0, "error_cb": self._note}

    def _note(self, error: KafkaError) -> None:
        """The client itself would go on trying."""
        if error.fatal() or error.name() in _LOGIN_ERRORS or _is_untrusted(error):
            self._hopeless = error

    def check(self) -> None:
        if self._hopeless:
            raise KafkaException(self._hopeless)

    def consumer(self, overrides: dict[str, Any] | None = None) -> closing[Consumer]:
        """It commits nothing by itself, creates no topic, and skips no message that has expired under it."""
        own = {
            "group.id": self.settings.group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "allow.auto.create.topics": False,
            "auto.offset.reset": "error",
            "isolation.level": "read_committed",
            "check.crcs": True,
            "queued.max.messages.kbytes": 16 << 10,
            "fetch.max.bytes": 4 << 20,
            "fetch.queue.backoff.ms": 10,
            "fetch.wait.max.ms": 100,
        }
        return closing(Consumer(self._configuration() | own | (overrides or {})))

    @contextmanager
    def producer(self) -> Iterator[Producer]:
        """After `check` and `flush`, every message has been confirmed by all replicas that are in sync."""
        own = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # A key goes where Java's clients would send it.
            "compression.type": "lz4",
            "linger.ms": 20,
            # By default twice `linger.ms`, which sends tens of thousands of keyless messages to one partition.
            "sticky.partitioning.linger.ms": 10,
            "message.max.bytes": self.settings.max_message_bytes,
            "queue.buffering.max.kbytes": max(32 << 10, self.settings.max_message_bytes >> 9),
            "delivery.timeout.ms": max(int(self.patience * 1000), 100),
            "delivery.report.only.error": True,
            "on_delivery": self._undelivered,
        }
        producer = Producer(self._configuration() | own)
        try:
            yield producer
        finally:
            producer.purge()  # After a failure, nothing more may go out.
            producer.close()

    def _undelivered(self, error: KafkaError | None, message: object) -> None:
        self._hopeless = self._hopeless or error

    def offsets(self, consumer: Consumer) -> dict[int, range] | None:
        """By partition, those that can be read now. None if there is no such topic."""
        if (partitions := self._partitions(consumer)) is None:
            return None
        starts, ends = (self._offsets_at(consumer, partitions, moment) for moment in (_EARLIEST, _LATEST))
        return {each: range(starts[each], ends[each]) for each in partitions}

    def _offsets_at(self, consumer: Consumer, partitions: list[int], moment: int) -> dict[int, int]:
        asked = [TopicPartition(self.settings.topic, each, moment) for each in partitions]
        found = consumer.offsets_for_times(asked, self.patience)
        for each in found:
            if each.error or each.offset < 0:
                raise KafkaException(each.error or KafkaError(KafkaError.OFFSET_NOT_AVAILABLE))
        return {each.partition: each.offset for each in found}

    def _partitions(self, consumer: Consumer) -> list[int] | None:
        deadline, wait = time.monotonic() + self.patience, 0.5
        while True:  # In steps, so that a refused login is told at once.
            try:
                topic = consumer.list_topics(self.settings.topic, wait).topics[self.settings.topic]
                break
            except KafkaException:
                consumer.poll(0)
                self.check()
                if (wait := min(2 * wait, deadline - time.monotonic())) <= 0:
                    raise
        if topic.error and topic.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(topic.error)
        return None if topic.error else sorted(topic.partitions)


def explain(error: KafkaError, address: str) -> StepError:
    if _is_untrusted(error):
        return StepError(f"The certificate of {address} is not trusted. Check `brokers`, or set `ca_file`.")
    if advice := _LASTING.get(name := error.name()):
        return StepError(f"{address} failed ({name.strip('_')}). {advice}")
    if name in ("_AUTO_OFFSET_RESET", "OFFSET_OUT_OF_RANGE"):
        return StepError(f"Messages of {address} expired while it was read. Run it again.", retryable=True)
    what = f"The connection to {address} failed ({name.strip('_')})."
    return StepError(f"{what} Check `brokers`, `tls`, the network and the cluster's health.", retryable=True)


def _is_untrusted(error: KafkaError) -> bool:
    return error.code() == KafkaError._SSL and "certificate verify failed" in error.str()
