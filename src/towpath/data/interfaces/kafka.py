"""A topic in Kafka."""

from contextlib import closing
from typing import TYPE_CHECKING

import polars as pl

from towpath.data.interfaces.base.remote import State, digest
from towpath.data.interfaces.base.remote_table import RemoteTable
from towpath.data.interfaces.kafka_parts.messages import Decoder, encoded
from towpath.data.interfaces.kafka_parts.settings import KafkaSettings
from towpath.sdk import Rows, Step, StepError
from towpath.sdk.step import Intent

if TYPE_CHECKING:
    from towpath.data.interfaces.kafka_parts.cluster import Cluster


class Kafka(RemoteTable[KafkaSettings]):
    """A topic in Kafka."""

    model = KafkaSettings
    extra, client = "kafka", "confluent_kafka"
    has_receipts = False
    example = {
        "brokers": "kafka.example.org:9093",
        "topic": "invoices",
        "user": "towpath",
        "password": "${secrets.kafka_password}",
    }
    guarantee = (
        "At least once. A read takes all that the topic holds when it starts, and commits nothing. A write waits in"
        " the spool and is sent when the run publishes, by an idempotent producer; it succeeds only when every message"
        " is confirmed. A failure leaves the messages that were sent, and the next try sends them all again."
    )
    limitations = [
        "It is tested only against librdkafka's mock, not a real broker: TLS through a stand-in before the mock, and"
        " neither a successful login, ACLs, compaction nor transactions.",
        "Each read starts at the oldest message. Order is kept within a partition only.",
        "A message that is not UTF-8, or for `json` is empty or no object, is a row error. Errors count a partition's"
        " messages from 1, so message 8 has offset 7.",
        "Of `json`, all messages are fetched before the first row is handed on. A preview takes only the first, and"
        " has their columns. An empty topic has no columns.",
        "Of `text`, a null is a tombstone.",
        "Reading never creates a topic. Writing does if the brokers are set up so.",
        "The client connects to whichever brokers the cluster names, not only to those in `brokers`.",
        "Headers, Avro, Protobuf, Kerberos and OAuth are not supported.",
    ]

    @property
    def address(self) -> str:
        return f"kafka://{self.settings.brokers.replace(' ', '')}/{self.settings.topic}"

    def cluster(self) -> "Cluster":
        from towpath.data.interfaces.kafka_parts.cluster import Cluster

        return Cluster(self.settings, self.address)

    def _offsets(self) -> dict[int, range] | None:
        with (cluster := self.cluster()).consumer() as consumer:
            return cluster.offsets(consumer)

    def read(self, step: Step) -> Rows:
        from towpath.data.interfaces.kafka_parts.transfer import ahead, fetch

        with (cluster := self.cluster()).consumer({"enable.partition.eof": True}) as consumer:
            if (offsets := cluster.offsets(consumer)) is None:
                raise StepError(f"There is no topic {self.address}. Check `topic`.", retryable=True)
            with closing(ahead(fetch(cluster, consumer, offsets))) as batches:
                yield from Decoder(self.settings, step).rows(batches)

    def ping(self) -> str:
        if (offsets := self._offsets()) is None:
            return f"There is no topic {self.address} yet."
        return f"Messages at {self.address}: at most {sum(map(len, offsets.values())):,}, in {len(offsets)} partitions."

    def look(self) -> State:
        # Messages that expire are no change, and neither is a partition that is added.
        ends = {partition: each.stop for partition, each in (self._offsets() or {}).items() if each.stop}
        return State(digest(ends), {self.address: 0}) if ends else State()

    def prepare(self, rows: Rows, intent: Intent, step: Step) -> Rows:
        return (encoded(batch, self.settings, step).cast({pl.String: pl.Binary}) for batch in rows)

    def publish(self, intent: Intent) -> None:
        from towpath.data.interfaces.kafka_parts.transfer import send

        send(self.cluster(), self.staged_rows(intent))

    def explain(self, error: Exception) -> StepError | None:
        from confluent_kafka import KafkaException

        from towpath.data.interfaces.kafka_parts.cluster import explain

        return explain(error.args[0], self.address) if isinstance(error, KafkaException) else None


INTERFACE = Kafka
