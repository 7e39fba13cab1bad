"""librdkafka's mock broker, through its C interface (rdkafka_mock.h), which can also make topics and faults."""

import ctypes
import json
from contextlib import closing, contextmanager

import confluent_kafka as kafka
import polars as pl
from confluent_kafka import cimpl
from harness import RealServer

_BENCHMARK_PARTITIONS = 1024
"""The mock keeps about 5 MB of each."""


def _call(name, *arguments, gives=ctypes.c_void_p):
    function = getattr(ctypes.CDLL(cimpl.__file__), f"rd_kafka_{name}")
    function.restype = gives
    result = function(*arguments)
    return ctypes.c_void_p(result) if gives is ctypes.c_void_p else result


class MockBroker(RealServer):
    secrets = {}
    exactly_once = False
    exempt = {
        "test_wrong_credentials_are_refused_and_never_shown": "The mock has no SASL.",
        "test_an_empty_table_keeps_its_columns": "A topic has no columns but those of its messages.",
    }

    def start(self):
        configuration = _call("conf_new")
        _call("conf_set", configuration, b"log_level", b"0", None, ctypes.c_size_t(0))
        holder = _call("new", 0, configuration, ctypes.create_string_buffer(512), ctypes.c_size_t(512))
        self.cleanup.callback(_call, "destroy", holder)
        self._cluster = _call("mock_cluster_new", holder, 1)
        self.cleanup.callback(self.mock, "cluster_destroy")
        self.port = int(self.mock("cluster_bootstraps", gives=ctypes.c_char_p).rpartition(b":")[2])
        self._advertised = self.port

    def mock(self, name, *arguments, gives=ctypes.c_int):
        return _call(f"mock_{name}", self._cluster, *arguments, gives=gives)

    def advertise(self, port):
        """Clients go on to the address that the broker names, so that must be the proxy's too."""
        self.mock("broker_set_host_port", 1, b"127.0.0.1", port)
        self._advertised = port

    @contextmanager
    def direct(self):
        before = self._advertised
        self.advertise(self.port)
        try:
            yield {"bootstrap.servers": f"127.0.0.1:{self.port}", "log_level": 0}
        finally:
            self.advertise(before)

    def resource(self, place, port):
        self.advertise(port)
        if place.startswith("bench"):
            self.mock("topic_create", place.encode(), _BENCHMARK_PARTITIONS, 1)
        impatient = {} if port == self.port else {"timeout": "2s"}
        return {"interface": "kafka", "brokers": f"127.0.0.1:{port}", "topic": place, "tls": False} | impatient

    def produce(self, place, messages):
        """Each is a value and a key. They go to one partition, in order."""
        with self.direct() as configuration:
            producer = kafka.Producer(configuration)
            for value, key in messages:
                producer.produce(place, value, key, partition=0)
            assert not producer.flush(30)

    def messages(self, place):
        own = {"group.id": "test", "enable.auto.commit": False, "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        with self.direct() as configuration, closing(kafka.Consumer(configuration | own)) as consumer:
            if not (topic := consumer.list_topics(timeout=30).topics.get(place)):
                return None
            consumer.assign([kafka.TopicPartition(place, each, 0) for each in topic.partitions])
            found, ended = [], set()
            while len(ended) < len(topic.partitions):
                message = consumer.poll(30)
                ended.add(message.partition()) if message.error() else found.append(message)
            return found

    def dropped(self, place):
        with self.direct() as configuration, closing(kafka.Consumer(configuration | {"group.id": "test"})) as consumer:
            partitions = consumer.list_topics(place, 30).topics[place].partitions
            return sum(consumer.get_watermark_offsets(kafka.TopicPartition(place, each), 30)[0] for each in partitions)

    def put(self, place, rows):
        """A topic can only grow, so it gets the rows beyond those that it has."""
        self.produce(place, [(json.dumps(row), None) for row in rows.to_dicts()[len(self.messages(place) or ()) :]])

    def get(self, place):
        found = self.messages(place)
        return None if found is None else pl.DataFrame([json.loads(each.value()) for each in found])


SERVER = MockBroker
