"""Between a CSV file and a topic of JSON messages, through a Polars table, `produce` and `consume`."""

import json
import sys

import confluent_kafka as kafka
import polars as pl

action, settings, file = sys.argv[1], json.loads(sys.argv[2]), sys.argv[3]
topic, brokers = settings["topic"], {"bootstrap.servers": settings["brokers"]}
if action == "write":
    failures = []
    reports = {"delivery.report.only.error": True, "on_delivery": lambda error, _: failures.append(error)}
    producer = kafka.Producer(brokers | reports | {"enable.idempotence": True, "compression.type": "lz4"})
    for line in pl.read_csv(file, infer_schema=False).write_ndjson().splitlines():
        while True:
            try:
                producer.produce(topic, line)
                break
            except BufferError:
                producer.poll(0.05)
    producer.flush()
    assert not failures
else:
    own = {
        "group.id": "script",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "fetch.queue.backoff.ms": 10,
    }
    consumer = kafka.Consumer(brokers | own)
    unfinished, values = set(consumer.list_topics(topic).topics[topic].partitions), []
    consumer.assign([kafka.TopicPartition(topic, each, kafka.OFFSET_BEGINNING) for each in unfinished])
    while unfinished:
        for message in consumer.consume(10_000, 0.05):
            if message.error():
                unfinished.discard(message.partition())
            else:
                values.append(message.value())
    pl.read_ndjson(b"\n".join(values)).write_csv(file)
