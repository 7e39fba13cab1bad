import base64
import json
import os
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl
import pytest
from fronts import HttpsFront
from harness import PASSWORD
from site_under_test import READ, completed, failure

from towpath.errors import Conflict

INTERFACES = ["elasticsearch"]
MANY = pl.DataFrame({"id": [f"{n:04}" for n in range(2500)], "noise": [os.urandom(500).hex() for _ in range(2500)]})


def people(**names):
    return pl.DataFrame({"id": list(names), "name": list(names.values())})


@pytest.fixture
def front(site, tmp_path):
    with closing(HttpsFront(site.remote.http, tmp_path, f"ApiKey {PASSWORD}")) as front:
        site.project.client.set_secret("key", PASSWORD)
        url = f"https://127.0.0.1:{front.server_port}"
        site.settings |= {"url": url, "ca_file": str(front.certificate), "api_key": "${secrets.key}"}
        yield front


def test_logins_and_the_certificate(site, front):
    def ping(**settings):
        site.settings |= settings
        return site.project.client.ping(site.apply()).found

    assert "no index" in ping()
    with pytest.raises(Conflict, match="login was refused") as refusal:
        ping(api_key=None, user="towpath", password="${secrets.key}")
    assert PASSWORD not in str(refusal.value)
    front.authorization = "Basic " + base64.b64encode(f"towpath:{PASSWORD}".encode()).decode()
    assert "no index" in ping()
    with pytest.raises(Conflict, match="not trusted"):
        ping(ca_file=None)
    with pytest.raises(Conflict, match="`ca_file` must be a PEM file"):
        ping(ca_file=__file__)


def test_json_comes_out_as_it_went_in(site):
    text = '{"n":1.10,"o":{"a":[1.0,null]},"t":"2027-01-01"}\n{"n":2,"t":"no date"}\n'
    (site.project.folder / "in.jsonl").write_text(text)
    completed(site.run([{"uses": "read", "with": {"path": "in.jsonl"}}, {"uses": "write", "with": READ["with"]}]))
    completed(site.run([READ, {"uses": "write", "with": {"path": "out.jsonl"}}]))
    assert (site.project.folder / "out.jsonl").read_text() == text


def test_keys_make_ids_and_a_query_narrows(site):
    site.remote.http.put(
        f"{site.place}/_doc/a",
        content='{\n "id": "a",\n "note": "kept"\n}',
        headers={"Content-Type": "application/json"},
    )
    completed(site.write(people(a="1", b="2"), mode="merge", keys="id"))
    assert "same `keys`" in failure(site.write(people(c="3", d="3"), keys="name"))
    completed(site.write(people(c="1"), keys=["id", "name"]))
    site.settings |= {"query": {"term": {"name": "1"}}, "id_column": "key"}
    completed(site.run([READ, {"uses": "write", "with": {"path": "out.jsonl"}}]))
    found = sorted(
        map(json.loads, (site.project.folder / "out.jsonl").read_text().splitlines()), key=lambda row: row["id"]
    )
    assert found == [{"id": "a", "note": "kept", "name": "1", "key": "a"}, {"id": "c", "name": "1", "key": '["c","1"]'}]
    assert "only be read" in failure(site.write(people(a="1")))


def test_replace_is_all_or_nothing_and_keeps_the_mapping(site):
    mappings, other = {"properties": {"name": {"type": "integer"}}}, f"{site.place}-other"
    site.remote.http.put(site.place, json={"mappings": mappings, "aliases": {other: {}}})
    for name in "12":
        completed(site.write(people(a=name), mode="replace"))
    run = site.write(people(b="3", c="planted"), mode="replace")
    assert "row 2 of those written, column 'name'" in failure(run)
    assert "planted" not in run.error + site.project.log(run)
    assert site.get().rows() == site.remote.get(other).rows() == [("a", "2")]
    assert len(site.remote.http.get(f"{site.place}*?expand_wildcards=all").json()) == 1
    site.settings["index"] = other
    assert "did not make" in failure(site.write(people(a="1"), mode="replace"))


@pytest.mark.parametrize(("mode", "request_"), [("append", b"/_refresh"), ("replace", b"/_aliases")])
def test_a_lost_answer_doubles_nothing(site, proxy, mode, request_):
    proxy.lose_answers_to(request_)
    run = site.write(people(a="1", b="2"), mode=mode)
    assert proxy.cuts
    proxy.mend()
    completed(run if run.status == "completed" else site.retry(run))
    assert sorted(site.get().rows()) == [("a", "1"), ("b", "2")]
    assert site.remote.leftovers() == []


def test_requests_are_bounded_and_a_busy_server_is_waited_for(site, front):
    sizes = []

    def meddle(path, body, forward):
        if "_bulk" not in path:
            return forward(body)
        sizes.append(len(body))
        if len(sizes) == 1:
            return 429, b"{}"
        if len(sizes) > 2:
            return forward(body)
        items = json.loads(forward(body.split(b"\n", 2)[2])[1])["items"]
        return 200, json.dumps({"errors": True, "items": [{"index": {"status": 429, "error": {}}}, *items]}).encode()

    front.meddle, site.settings["request_mb"] = meddle, 1
    completed(site.write(MANY))
    assert site.get().sort("id").equals(MANY)
    assert max(sizes) <= 2**20
    assert sizes[2] < 2000


@pytest.mark.parametrize(
    "fault",
    [
        {"timed_out": True},
        {"_shards": {"total": 2, "successful": 1, "failed": 1}},
        {"hits": {"hits": []}},
        {"_clusters": {"total": 2, "successful": 1, "skipped": 1}},
    ],
)
def test_a_partial_answer_is_an_error(site, front, fault):
    def meddle(path, body, forward):
        status, content = forward(body)
        return status, json.dumps(json.loads(content) | (fault if "_search/scroll" in path else {})).encode()

    site.put(people(a="1", b="2"))
    front.meddle, site.settings["page_size"] = meddle, 1
    assert "only a part" in failure(site.read())


def test_a_read_sees_no_later_change_and_frees_its_scroll(site, front):
    def meddle(path, body, forward):
        if "_search/scroll" in path:
            site.put(people(z="9"))
        return forward(body)

    def open_scrolls():
        [node] = site.remote.http.get("_nodes/stats/indices/search").json()["nodes"].values()
        return node["indices"]["search"]["scroll_current"]

    site.put(people(a="1", b="2"))
    front.meddle, site.settings["page_size"], before = meddle, 1, open_scrolls()
    assert site.result(site.read()).equals(people(a="1", b="2"))
    assert open_scrolls() <= before


def test_a_new_index_knows_dates_and_fractions(site):
    completed(site.write(pl.DataFrame({"at": [datetime(2027, 1, 31, tzinfo=UTC)], "amount": [Decimal(5)]})))
    fields = site.remote.http.get(site.place).json()[site.place]["mappings"]["properties"]
    assert fields == {"at": {"type": "date"}, "amount": {"type": "double"}}


def test_a_preview_asks_only_for_the_pages_that_it_needs(site, front):
    paths = []
    site.put(people(**dict.fromkeys("abcdefgh", "1")))
    front.meddle, site.settings["page_size"] = lambda path, body, forward: paths.append(path) or forward(body), 2
    shown = site.project.client.preview(site.apply(), sample=2)
    assert (shown.total, shown.sampled) == (2, True)
    assert len(paths) == 4  # OpenSearch refuses the first, and the last frees the scroll.


def test_a_swap_whose_answer_a_proxy_gave_up_on_is_finished(site, front):
    def meddle(path, body, forward):
        status, content = forward(body)
        return (504, b"") if path.endswith("/_aliases") and status == 200 else (status, content)

    site.put(people(a="1"))
    front.meddle = meddle
    completed(site.write(people(b="2"), mode="replace"))
    assert site.get().rows() == [("b", "2")]
    assert len(site.remote.http.get(f"{site.place}-towpath-*").json()) == 1  # It is hidden no longer.


def test_a_look_tells_an_index_from_an_earlier_one_of_its_name(site):
    site.put(pl.DataFrame({"id": ["a"]}))
    before = site.reach().look().digest
    assert site.reach().look().digest == before
    site.remote.http.delete(site.place).raise_for_status()
    site.put(pl.DataFrame({"id": ["b"]}))
    assert site.reach().look().digest != before


def test_vectors_are_asked_for(site, front):
    def as_elasticsearch_does(path, body, forward):
        if "_search?" not in path:
            return forward(body)
        asked = json.loads(body)
        wanted = asked.pop("_source", None) == {"exclude_vectors": False}
        return forward(json.dumps(asked | {"_source": {"excludes": [] if wanted else ["name"]}}))

    site.put(people(a="1"))
    front.meddle = as_elasticsearch_does
    assert site.result(site.read()).equals(people(a="1"))


def test_a_blocked_index_is_not_blamed_on_a_row(site):
    site.remote.http.put(site.place, json={"settings": {"index.blocks.write": True}}).raise_for_status()
    assert "The index is blocked" in failure(site.write(people(a="1")))
