import ctypes
from contextlib import closing

import polars as pl
import pytest
from confluent_kafka import KafkaError
from fronts import TlsFront
from harness import PASSWORD
from site_under_test import READ, completed, failure

from towpath.data.interfaces.kafka_parts.transfer import fetch
from towpath.errors import Conflict

INTERFACES = ["kafka"]
ROWS = pl.DataFrame({"id": ["a", "b"], "value": ["x\ny", None]})
TO_FILE = {"uses": "write", "with": {"path": "out.parquet"}}
_PRODUCE = 0


@pytest.mark.parametrize("messages", ["json", "text"])
def test_keys_and_metadata(site, messages):
    site.settings |= {"messages": messages, "key_column": "id", "metadata": True}
    completed(site.write(ROWS))
    assert sorted(each.key() for each in site.remote.messages(site.place)) == [b"a", b"b"]
    for _ in range(2):  # Nothing was committed.
        back = site.result(site.read()).sort("id")
        assert back.select("id", "value").equals(ROWS)
    assert back.dtypes[2:] == [pl.Int64, pl.Int64, pl.Datetime("ms", "UTC")]


def test_the_mock_drops_the_oldest_of_a_full_partition_and_a_read_gets_the_rest(site):
    site.remote.produce(site.place, [(f'{{"n": "{"x" * 100_000}"}}', None)] * 80)
    assert 0 < site.remote.dropped(site.place) == 80 - site.result(site.read()).height


def test_a_bad_message_is_a_row_error(site):
    bad = [b"planted", b"[1]", b"\xff", None, b" ", b'{"n":"a\nb"}', b'{"n":1}\n{"n":2}']
    site.remote.produce(site.place, [(b'{\n"n": 1}', "first"), *((each, "bad") for each in bad), (b'{"n":2}', None)])
    run = site.read()
    assert f"of partition 0 of {site.place}" in failure(run)
    assert "planted" not in run.error + site.project.log(run)
    site.settings["key_column"] = "key"
    run = site.run([READ | {"on_error": "reject"}, TO_FILE])
    assert site.result(run).rows() == [(1, "first"), (2, None)]
    assert run.steps[0].rejected == len(bad)


def test_a_read_ends_where_the_topic_did_at_its_start(site):
    site.remote.produce(site.place, [("1", None), ("2", None)])
    cluster = site.reach().cluster()
    with cluster.consumer({"enable.partition.eof": True}) as consumer:
        offsets = cluster.offsets(consumer)
        site.remote.produce(site.place, [("3", None)])
        assert [each.value() for batch in fetch(cluster, consumer, offsets) for each in batch] == [b"1", b"2"]


def test_reading_creates_no_topic_and_an_empty_one_has_no_rows(site):
    assert "no topic" in failure(site.read())
    assert site.get() is None
    site.remote.mock("topic_create", site.place.encode(), 2, 1)
    assert completed(site.run([READ])).steps[0].rows_out == 0


def test_a_refused_delivery_fails_the_run(site):
    site.remote.mock("push_request_errors", _PRODUCE, ctypes.c_size_t(1), KafkaError.TOPIC_AUTHORIZATION_FAILED)
    assert "ACLs" in failure(site.write(ROWS))


def test_what_would_not_be_sent_whole_fails_before_anything_is(site):
    site.settings["max_message_bytes"] = 1000
    assert "2 of in.parquet" in failure(site.write(pl.DataFrame({"a": ["x", "x" * 1000]})))
    site.settings["messages"] = "text"
    assert "`select`" in failure(site.write(ROWS))
    assert site.get() is None


def test_the_certificate_is_verified_by_default(site, tmp_path):
    with closing(TlsFront(site.remote.port, tmp_path)) as front:
        site.through(front)
        del site.settings["tls"], site.settings["timeout"]
        with pytest.raises(Conflict, match="not trusted"):
            site.project.client.ping(site.apply())
        site.settings["ca_file"] = str(front.certificate)
        completed(site.write(ROWS))
        assert site.result(site.read()).sort("id").equals(ROWS)


def test_a_broker_without_sasl_is_not_used_without_the_login(site):
    site.project.client.set_secret("password", PASSWORD)
    site.settings |= {"user": "towpath", "password": "${secrets.password}", "timeout": "2s"}
    run = site.read()
    assert "login was refused" in failure(run)
    assert PASSWORD not in run.error + site.project.log(run)
