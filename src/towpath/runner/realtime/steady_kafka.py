"""Writing to Kafka with one producer, since a new one takes longer to start than a micro-batch to send."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from confluent_kafka import Producer

from towpath.data.interfaces.kafka import Kafka
from towpath.data.interfaces.kafka_parts.cluster import Cluster
from towpath.data.interfaces.kafka_parts.transfer import send
from towpath.sdk.step import Intent


class _SteadyCluster(Cluster):
    """After a failure it is of no more use."""

    _producer: Producer | None = None

    @contextmanager
    def producer(self) -> Iterator[Producer]:
        if self._producer is None:
            self._open = ExitStack()
            self._producer = self._open.enter_context(super().producer())
        try:
            yield self._producer
        except BaseException:
            self._open.close()
            raise


class SteadyKafka(Kafka):
    _cluster: Cluster | None = None

    def publish(self, intent: Intent) -> None:
        cluster, self._cluster = self._cluster or _SteadyCluster(self.settings, self.address), None
        send(cluster, self.staged_rows(intent))
        self._cluster = cluster
