"""A node without a Towpath identity, behind a stand-in for a Prometheus-X connector."""

import io
import json
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from hashlib import sha256

import httpx2
import pytest
from dataspaces import DATES, HELD, PEOPLE, REFORMAT, held
from prometheus_connector import CONTRACT, KEY, LIMIT, SERVICE, Chain, Connector
from serving import Server
from support import ROOT, contents_in, eventually

from towpath.errors import Invalid

ROWS = b'[{"id":12345678901234567890,"price":1.10,"code":"007","data":{"a":[1e3]},"createdAt":"2027-01-31T10:00:00Z"}]'
BLOCK = {"key": "${secrets.connector_key}", "contracts": [CONTRACT]}
PSEUDONYMISE = {"uses": "pseudonymise", "with": {"columns": ["email"]}}
BROKEN = {"uses": "select", "with": {"columns": ["an_internal_name"]}}


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with closing(Server(tmp_path_factory.mktemp("prometheus") / "node")) as node:
        node.write("steps.py", node.read("steps.py") + HELD)
        node.up().client.set_secret("connector_key", KEY)
        yield node


@pytest.fixture
def connector():
    with closing(Connector()) as connector:
        yield connector


def offer(node, name, steps, block, params=None, **keys):
    node.apply(
        {"name": name, "params": params or {}, "steps": [{"uses": "input"}, *steps, {"uses": "output"}]},
        {"kind": "offering", "name": name, "workflow": name, "prometheus_x": block} | keys,
    )
    return f"{node.url}/prometheus-x/{name}"


def source(node, name, steps=(), data=PEOPLE, columns=("id", "email"), **block):
    node.write(f"{name}.csv", data)
    node.apply({"kind": "resource", "name": name, "interface": "file", "path": f"{name}.csv"})
    return offer(node, name, steps, BLOCK | block, resource=name, columns=list(columns))


def service(node, connector, name, steps=(), params=None, **block):
    return offer(node, name, steps, BLOCK | {"connector": connector.url} | block, params, infrastructure=True)


def delivered(chain):
    [rows] = eventually(lambda: chain.delivered)
    return rows.replace(b"\n", b"")


def log_of(node, name):
    return "\n".join(line.text for run in node.client.runs(name) for line in node.client.logs(run.id))


def failure_of(node, name):
    return eventually(lambda: [run.error for run in node.client.runs(name) if run.status == "failed"])[0]


def audited(node, action, name):
    return [each.detail for each in node.client.audit(action=action) if each.subject.endswith(f"/{name}")]


def copies(node, text):
    return [path for path, content in contents_in(node.folder / ".towpath/spool").items() if text in content]


def test_a_source_releases_its_pinned_columns_with_pseudonyms_for_each_contract(node, connector):
    url = source(node, "people", [PSEUDONYMISE], contracts=[CONTRACT, CONTRACT + "2"])
    node.apply({"name": "people", "steps": [{"uses": "input"}, {"uses": "output"}]})
    first, again, other = (connector.fetch(url, each) for each in (CONTRACT, CONTRACT, CONTRACT + "2"))
    assert [(row["id"], list(row)) for row in first.json()] == [("007", ["id", "email"]), ("008", ["id", "email"])]
    assert "example.org" not in first.text
    assert first.json() == again.json() != other.json()
    release = audited(node, "release", "people")[-1]
    for part in (f"{CONTRACT};", "workflow/people version 1", "2 rows", sha256(first.content).hexdigest()):
        assert part in release
    assert {(run.status, run.started_by) for run in node.client.runs("people")} == {("completed", "prometheus-x")}
    assert node.client.identity() is None
    eventually(lambda: not copies(node, first.json()[0]["email"].encode()))


def test_an_offering_has_to_name_the_contracts_that_it_serves(node):
    with pytest.raises(Invalid, match="contracts"):
        offer(node, "open_to_all", [], {"key": BLOCK["key"]}, infrastructure=True)


def test_a_source_fails_closed_and_keeps_the_reason_to_itself(node, connector):
    answer = connector.fetch(source(node, "broken", [BROKEN]))
    assert answer.is_error
    assert "could not be prepared" in answer.text
    assert "an_internal_name" not in answer.text
    assert "an_internal_name" in failure_of(node, "broken")
    assert audited(node, "release", "broken") == []


def test_a_source_releases_nothing_once_the_connector_has_gone(node, connector):
    with pytest.raises(httpx2.ReadTimeout):
        connector.fetch(source(node, "slow", [held("never")]), timeout=0.3)
    assert "ended before it had its answer" in failure_of(node, "slow")
    assert audited(node, "release", "slow") == []


def test_only_the_key_and_a_listed_contract_open_an_offering(node, connector):
    url = source(node, "guarded", header="X-Own")
    node.client.set_secret("short", "short")
    own = {"x-own": KEY}
    strangers = [
        connector.fetch(url),
        connector.fetch(url, headers={"x-own": KEY + "!"}),
        connector.fetch(url + "-not", headers=own),
        connector.fetch(offer(node, "off", [], None, resource="guarded", columns="all")),
        connector.fetch(source(node, "weak", key="${secrets.short}"), headers={"x-api-key": "short"}),
        connector.fetch(source(node, "keyless", key="${secrets.unset}"), headers={"x-api-key": ""}),
    ]
    assert {(each.status_code, each.text) for each in strangers} == {(401, strangers[0].text)}
    assert connector.fetch(url, CONTRACT + "2", own).status_code == 403
    assert connector.fetch(url, headers=own | {"x-ptx-contractURL": None}).status_code == 422
    assert connector.deliver(url, ROWS, headers=own)[1].status_code == 403
    refusals = audited(node, "refuse", "guarded")
    assert len(refusals) == 5
    assert KEY not in str(refusals)
    assert "fewer than 32" in audited(node, "refuse", "weak")[0]
    assert node.client.runs("guarded") == []
    assert connector.fetch(url, headers=own).is_success


def test_a_body_is_not_awaited_before_the_key(node, connector):
    url = httpx2.URL(service(node, connector, "unread"))
    with socket.create_connection((url.host, url.port), timeout=10) as client:
        client.sendall(f"POST {url.path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n".encode())
        assert client.recv(100).startswith(b"HTTP/1.1 401")


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ({"key": KEY}, "does not belong in a definition"),
        ({"connector": "http://connector.example"}, "allow_http"),
        ({"connector": "https://user:password@connector.example"}, "nothing else"),
    ],
)
def test_an_unsafe_block_is_refused(node, block, message):
    with pytest.raises(Invalid, match=message):
        offer(node, "unsafe", [], BLOCK | block, infrastructure=True)


def test_the_stand_in_loses_an_early_resume_and_dies_of_a_large_one(connector):
    early, large = Chain(acknowledgement=b'"acknowledged"'), Chain(state="suspended", completed_at=0)
    for chain, data in ((early, [1]), (large, ["x" * (LIMIT - 1000)])):
        connector.chains[chain.record] = chain
        resume = {"chainId": chain.id, "targetId": SERVICE, "data": data}
        assert httpx2.post(connector.url + "service-chain/resume", json=resume, trust_env=False).is_success
    connector.suspend(early)
    assert (early.delivered, large.delivered, connector.died) == ([b'"acknowledged"'], [], True)


def test_a_service_resumes_once_and_only_when_the_chain_is_suspended(node, connector):
    url = service(node, connector, "dates", REFORMAT["steps"][1:2], REFORMAT["params"])
    chain, answer = connector.deliver(url, ROWS, {"dateFormat": DATES}, suspend=False)
    assert answer.is_success
    assert connector.deliver(url, ROWS, {"dateFormat": DATES}, chain=chain, suspend=False)[1].is_success
    assert connector.deliver(url, b"[]", {"dateFormat": DATES}, chain=chain)[1].status_code == 409
    eventually(lambda: chain.polls > 1)
    assert chain.resumes == 0
    assert "not yet suspended" in log_of(node, "dates")
    connector.suspend(chain)
    assert delivered(chain) == ROWS.replace(b"2027-01-31T10:00:00Z", b"31/01/2027")
    eventually(lambda: "has taken the result" in log_of(node, "dates") and not copies(node, b"31/01/2027"))
    assert connector.deliver(url, ROWS, {"dateFormat": DATES}, chain=chain)[1].is_success
    assert (len(node.client.runs("dates")), chain.resumes, len(audited(node, "release", "dates"))) == (1, 1, 1)
    assert KEY not in str(connector.requests)


def test_a_service_tells_what_is_wrong_instead_of_acknowledging(node, connector):
    url = service(node, connector, "picky", [BROKEN], REFORMAT["params"])
    config = {"dateFormat": DATES}
    for data, params, headers, message in [
        (ROWS, "", {}, "dateFormat"),
        (ROWS, {"dateFormat": {"fields": 1}}, {}, "dateFormat"),
        (ROWS, "xy", {}, "a string that holds a JSON object"),
        (b'"plain text"', config, {}, "array of objects"),
        (b"[{", config, {}, "not JSON"),
        (ROWS, config, {"x-ptx-dataExchangeId": "../login"}, "x-ptx-dataExchangeId"),
    ]:
        answer = connector.deliver(url, data, params, headers=headers)[1]
        assert (answer.status_code, message in answer.text) == (422, True)
    assert connector.deliver(url, b"[" + b" " * 2 * LIMIT + b"]", config)[1].status_code == 413
    assert node.client.runs("picky") == []
    answer = connector.deliver(url, b'[{"name":"in a failed run"}]', config)[1]
    assert (answer.is_error, "an_internal_name" in answer.text, connector.requests) == (True, False, [])
    eventually(lambda: not copies(node, b"in a failed run"))


@pytest.mark.parametrize(
    ("data", "bare", "expected"),
    [
        (ROWS, True, ROWS),
        (b"[]", False, b"[]"),
        (b'{"data":1.10,"contract":"mine"}', True, b'[{"data":1.10,"contract":"mine"}]'),
        (b'{"origin":' + ROWS + b',"additionalData":[{}]}', False, ROWS),
        (b'{"origin":{"data":' + ROWS + b'},"additionalData":[{}]}', True, ROWS),
    ],
    ids=["bare", "empty", "one bare object", "with additional data", "bare with additional data"],
)
def test_a_service_finds_the_rows_in_each_shape_of_body(node, connector, data, bare, expected):
    assert delivered(connector.deliver(service(node, connector, "shapes"), data, bare=bare)[0]) == expected


def test_deliveries_that_come_twice_and_at_once_each_arrive_once_and_leave_no_rejects(node, connector):
    url = service(node, connector, "busy", [{"uses": "filter", "with": {"where": "n + 1 > 0"}, "on_error": "reject"}])
    chains = [Chain() for _ in range(5)]

    def send(number):
        rows = f'[{{"n":"{number}"}},{{"n":"a rejected cell"}}]'.encode()
        return connector.deliver(url, rows, chain=chains[number])[1].status_code

    with ThreadPoolExecutor(10) as pool:
        assert set(pool.map(send, [*range(5)] * 2)) == {200}
    assert [json.loads(delivered(chain)) for chain in chains] == [[{"n": str(number)}] for number in range(5)]
    assert len(node.client.runs("busy")) == 5
    eventually(lambda: not copies(node, b"a rejected cell"))


def test_nothing_that_would_stop_a_connector_is_sent(node, connector):
    url, fits, too_long = service(node, connector, "large"), "x" * 1_900_000, "x" * (LIMIT - 1000)
    assert json.loads(delivered(connector.deliver(url, json.dumps([{"a": fits}]).encode())[0])) == [{"a": fits}]
    chain, answer = connector.deliver(url, json.dumps([{"a": too_long}]).encode())
    table = "id,email\n" + f"1,{'x' * 979}\n" * 1985
    for refusal, name in ((answer, "large"), (connector.fetch(source(node, "long", data=table)), "long")):
        assert "larger than a connector can pass on" in refusal.text
        assert "`max_bytes`" in failure_of(node, name)
    assert (connector.died, chain.resumes, audited(node, "release", "long")) == (False, 0, [])


def test_a_resume_whose_answer_is_lost_is_sent_again(node, connector):
    connector.answers_to_drop = 1
    chain, _ = connector.deliver(service(node, connector, "again"), ROWS)
    eventually(lambda: "may have been sent before" in log_of(node, "again"))
    assert (chain.resumes, delivered(chain), len(audited(node, "release", "again"))) == (2, ROWS, 1)


def test_a_connector_that_has_restarted_takes_the_result_and_loses_it(node, connector):
    chain, _ = connector.deliver(service(node, connector, "lost"), ROWS, suspend=False)
    connector.down()
    eventually(lambda: "cannot be reached" in log_of(node, "lost"))
    connector.suspend(chain)
    connector.restart()
    eventually(lambda: "has taken the result" in log_of(node, "lost"))
    assert (chain.resumes, chain.delivered) == (1, [])


def test_a_redirect_is_not_followed_and_the_deadline_ends_the_tries(node, connector):
    with closing(Connector()) as elsewhere:
        connector.redirect = elsewhere.url + "service-chain/resume"
        connector.deliver(service(node, connector, "moved", deadline="4s"), b'[{"name":"never taken"}]')
        assert "`deadline` of 4s" in failure_of(node, "moved")
        assert elsewhere.requests == []
    assert "Redirects are not followed" in log_of(node, "moved")
    eventually(lambda: not copies(node, b"never taken"))


def test_taking_a_contract_off_the_list_stops_a_result_that_waits(node, connector):
    chain, _ = connector.deliver(service(node, connector, "withdrawn"), ROWS, suspend=False)
    service(node, connector, "withdrawn", contracts=[])
    connector.suspend(chain)
    assert "`contracts`" in failure_of(node, "withdrawn")
    assert chain.resumes == 0


def test_an_application_takes_a_delivery_once_and_passes_nothing_on(node, connector):
    url = offer(node, "inbox", [{"uses": "write", "with": {"path": "inbox.jsonl"}}], BLOCK, infrastructure=True)
    chain, answer = connector.deliver(url, ROWS, last=True)
    assert answer.is_success
    assert connector.deliver(url, ROWS, last=True, chain=chain)[1].is_success
    [run] = node.ended("inbox")
    node.client.download(run.id, "output", kept := io.BytesIO())
    assert node.read("inbox.jsonl").encode().strip() == ROWS[1:-1] == kept.getvalue().strip(b"[]\n")
    assert connector.deliver(url, ROWS)[1].status_code == 403
    assert (connector.requests, len(audited(node, "receive", "inbox"))) == ([], 1)


def test_an_application_keeps_the_rows_of_a_failed_run_for_a_retry(node, connector):
    node.write("blocked", "A file, where a folder is needed.")
    url = service(node, connector, "blocked", [{"uses": "write", "with": {"path": "blocked/rows.jsonl"}}])
    connector.deliver(url, ROWS, last=True)
    [run] = node.ended("blocked")
    (node.folder / "blocked").unlink()
    node.client.retry(run.id)
    assert [each.status for each in node.ended("blocked", 2)] == ["failed", "completed"]
    assert (node.read("blocked/rows.jsonl").encode().strip(), connector.requests) == (ROWS[1:-1], [])


def test_what_was_acknowledged_arrives_once_though_the_node_is_killed(node, connector):
    slow, quick = service(node, connector, "running", [held("go")]), service(node, connector, "waiting")
    rows = b'[{"name":"across a restart"}]'
    running, answer = connector.deliver(slow, rows)
    waiting, _ = connector.deliver(quick, rows, suspend=False)
    assert answer.is_success
    node.down(signal.SIGKILL)
    node.write(".towpath/spool/runs/ptx_unrecorded/work/received", rows.decode())
    node.write("go", "")
    connector.suspend(waiting)
    node.up()
    assert connector.deliver(slow, rows, chain=running)[1].is_success
    assert delivered(running) == delivered(waiting) == rows
    assert [len(node.client.runs(name)) for name in ("running", "waiting")] == [1, 1]
    eventually(lambda: not copies(node, b"across a restart"))


def test_the_definitions_in_the_manual_are_valid(node):
    documents = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/prometheus-x.md").read_text(), re.DOTALL)
    steps = [{"uses": "input"}, {"uses": "output"}]
    node.apply({"name": "prepare", "steps": steps}, REFORMAT)
    node.apply({"kind": "resource", "name": "customers", "interface": "file", "path": "customers.csv"})
    assert len(node.client.apply(node.define("---\n".join(documents)), dry_run=True)) == 4
