"""`subscribe`, against librdkafka's mock."""

import ctypes
import json
import os
from contextlib import closing

import confluent_kafka as kafka
import pytest
from deploying import derive, write
from servers.kafka import MockBroker
from support import eventually

_OFFSET_COMMIT = 8


@pytest.fixture(scope="module")
def broker():
    with MockBroker() as broker:
        broker.mock("group_initial_rebalance_delay_ms", 0, gives=None)
        yield broker


def committed(broker, workflow, topic):
    group = {"group.id": f"towpath.{workflow}"}
    with broker.direct() as configuration, closing(kafka.Consumer(configuration | group)) as consumer:
        return consumer.committed([kafka.TopicPartition(topic, 0)], 30)[0].offset


def deploy(server, broker, name, steps, *others, source=None, **settings):
    topic = {"kind": "resource", "name": name} | broker.resource(name, broker.port) | settings
    subscribe = {"uses": "subscribe", "with": {"resource": name}} | (source or {})
    server.apply(topic, {"name": name, "mode": "realtime", "steps": [subscribe, *steps]}, *others)
    deployment = server.client.deploy(name, wait=True)
    assert not deployment.error
    return deployment


def test_offsets_follow_the_sinks(server, broker):
    """It stops at a bad message and at a sink that is down, and loses and repeats nothing over either."""
    broker.produce("calls", [(text, None) for text in ('{"n":1}', '{"n":2,"a":1}', '{"n":3}', '{"n":"x"}', '{"n":5}')])
    steps = [derive(m="n * 2"), write("first", path="first.jsonl"), write(path="calls.jsonl")]
    run = deploy(server, broker, "calls", steps).run
    eventually(lambda: "It stops at message 4 of partition 0 of calls" in server.log(server.client.status(run)))
    assert committed(broker, "calls", "calls") == 3
    eventually(lambda: server.client.deployments("calls")[0].health == "unhealthy")
    run = deploy(server, broker, "calls", steps, source={"on_error": "reject"}).run
    eventually(lambda: committed(broker, "calls", "calls") == 5)
    assert [json.loads(line)["m"] for line in server.read("calls.jsonl").splitlines()] == [2, 4, 6, 10]
    (server.folder / "calls.jsonl").unlink()
    (server.folder / "calls.jsonl").mkdir()
    broker.produce("calls", [('{"n":6}', None)])
    eventually(lambda: "It stops at message 6" in server.log(server.client.status(run)))
    assert committed(broker, "calls", "calls") == 5
    os.rmdir(server.folder / "calls.jsonl")
    eventually(lambda: committed(broker, "calls", "calls") == 6)
    assert server.read("calls.jsonl") == '{"n":6,"m":12}\n'
    assert len(server.read("first.jsonl").splitlines()) == 5
    server.client.stop("calls")


def test_a_rejected_message_is_replayed_with_its_key_and_newest_skips_only_once(server, broker):
    broker.produce("late", [('{"n":1}', "skipped")])
    client, steps = server.client, [derive(m="n * 2"), write(path="late.csv")]
    source = {"on_error": "reject", "with": {"resource": "late", "start": "newest"}}
    deploy(server, broker, "late", steps, source=source, key_column="key")
    assert committed(broker, "late", "late") == 1
    broker.produce("late", [('{"n":"x"}', "a"), ('{"n":3}', "b")])
    eventually(lambda: committed(broker, "late", "late") == 3 and client.search_errors(workflow="late").total == 1)
    server.apply(
        {"name": "late", "mode": "realtime", "steps": [{"uses": "subscribe"} | source, derive(m="n"), steps[1]]}
    )
    [run] = client.replay_errors(workflow="late", wait=True)
    assert run.error is None
    assert [server.read(f"late{part}.csv") for part in ("", f"-replay-{run.id}")] == [
        "n,key,m\n3,b,6\n",
        "n,key,m\nx,a,x\n",
    ]
    client.stop("late")


def test_from_topic_to_topic_with_keys(server, broker):
    broker.produce("keyed", [('{"n":1}', "a"), (b"\xff", "b"), ('{"n":1.50,"x":[]}', "c"), ('{"n":2}', b"\xff")])
    out = {"kind": "resource", "name": "out", "key_column": "key"} | broker.resource("out", broker.port)
    deploy(server, broker, "keyed", [write(resource="out")], out, source={"on_error": "reject"}, key_column="key")
    eventually(lambda: committed(broker, "keyed", "keyed") == 4)
    broker.produce("keyed", [('{"n":3}', "d")])
    eventually(lambda: committed(broker, "keyed", "keyed") == 5)
    assert sorted((each.key(), each.value()) for each in broker.messages("out")) == [
        (b"a", b'{"n":1,"key":"a"}'),
        (b"c", b'{"n":1.50,"x":[],"key":"c"}'),
        (b"d", b'{"n":3,"key":"d"}'),
    ]
    assert (
        eventually(lambda: (traffic := server.client.deployments("keyed")[0].traffic).requests == 5 and traffic).errors
        == 2
    )
    server.client.stop("keyed")


def test_it_outlasts_a_refused_commit_and_tells_of_expired_messages(server, broker):
    broker.produce("aged", [('{"n":1}', None)])
    loading = [kafka.KafkaError.COORDINATOR_LOAD_IN_PROGRESS] * 4  # More often than the client itself tries.
    broker.mock("push_request_errors", _OFFSET_COMMIT, ctypes.c_size_t(len(loading)), *loading)
    run = deploy(server, broker, "aged", [write(path="aged.jsonl")]).run
    eventually(lambda: committed(broker, "aged", "aged") == 1)
    broker.produce("aged", [('{"n":2}', None)])
    eventually(lambda: committed(broker, "aged", "aged") == 2)
    server.client.stop("aged")
    assert server.read("aged.jsonl") == '{"n":1}\n{"n":2}\n'
    eventually(lambda: server.client.status(run).finished_at)
    assert "COORDINATOR" not in server.log(server.client.status(run))
    for _ in range(8):  # The mock keeps about 5 MB.
        broker.produce("aged", [(f'{{"n":"{"x" * 900_000}"}}', None)])
    run = deploy(server, broker, "aged", [write(path="aged.jsonl")]).run
    told = f"Messages 3 to {broker.dropped('aged')} of partition 0 expired"
    eventually(lambda: told in server.log(server.client.status(run)))
    server.client.stop("aged")


def test_newest_skips_nothing_once_the_brokers_have_forgotten_the_group(server, broker):
    broker.produce("forgotten", [('{"n":1}', None)])
    source, steps = {"with": {"resource": "forgotten", "start": "newest"}}, [write(path="forgotten.csv")]
    deploy(server, broker, "forgotten", steps, source=source)
    server.client.stop("forgotten")
    broker.produce("forgotten", [('{"n":2}', None)])
    deploy(server, broker, "forgotten", steps, source=source, group="without_offsets")
    eventually(lambda: (server.folder / "forgotten.csv").exists() and "2" in server.read("forgotten.csv"))
    server.client.stop("forgotten")
