"""What can be told and tried before a deployment."""

import json

import polars as pl
import pytest
from deploying import OUTPUT, derive, write
from hypothesis import given
from hypothesis import strategies as st
from support import own, step_of

from towpath.data.formats.json import alike
from towpath.data.interfaces.base.json_records import documents
from towpath.errors import Conflict, Invalid
from towpath.sdk import ORIGIN

READ = {"uses": "read", "with": {"path": "a.csv"}}
TABLE = {"kind": "resource", "name": "table", "interface": "duckdb", "path": "a.duckdb", "table": "t"}


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"uses": "sort", "with": {"by": ["n"]}}], "`sort` needs all rows"),
        ([own("whole")], r"@service\(rowwise=True\)"),
        ([derive(a="1") | {"timeout": "1s"}], "answer_within"),
        ([derive(a="1"), derive(b="${steps.derive.rows_out}")], "'derive' never ends"),
        ([write(resource="table", mode="replace")], "would replace"),
        ([OUTPUT | {"with": {"path": "a.csv"}}], "`output` is the answer"),
        ([OUTPUT, READ], "Move it to the top"),
        ([READ, {"uses": "join", "from": ["read", "listen"], "with": {"keys": ["n"]}}], "looks requests up"),
        ([READ, {"uses": "union", "from": ["read", "listen"]}], "nobody to go to"),
        ([{"uses": "listen", "with": {"port": 9000, "token": "${secrets.token}"}}], "takes the requests already"),
    ],
)
def test_mistakes(endpoint, steps, message):
    with pytest.raises(Invalid, match=message):
        endpoint.apply(steps, TABLE)


def test_who_may_open_a_port_to_whom(server, endpoint):
    with pytest.raises(Invalid, match="must not travel in the clear"):
        endpoint.apply([OUTPUT], host="0.0.0.0")
    with pytest.raises(Invalid, match="Only an admin's workflow may set `proxy`"):
        endpoint.apply([OUTPUT], proxy="127.0.0.1", client=server.as_role("designer"))
    with pytest.raises(Invalid, match="token"):
        endpoint.apply([OUTPUT], token="written out")
    with pytest.raises(Invalid, match="starts with `listen` or `subscribe`"):
        server.apply({"name": "idle", "mode": "realtime", "steps": [READ]})
    endpoint.apply([OUTPUT], client=server.as_role("designer"))
    assert server.as_role("operator").deploy(endpoint.name, wait=True).traffic.address.startswith("http://127.0.0.1:")


def test_samples(server, endpoint):
    endpoint.apply([derive(charge="seconds * 2"), write(path="never.csv"), OUTPUT], example={"seconds": 4})
    with pytest.raises(Conflict, match="towpath deploy"):
        server.client.run(endpoint.name)
    assert server.client.preview(endpoint.name).rows == [["4", "8"]]
    server.write("sample.csv", "seconds\n1\n2\n")
    run = server.json("run", endpoint.name, "--dry-run", "--input", "sample.csv")
    assert step_of(server.client.status(run["id"]), "output").rows_in == 2
    test = {"kind": "test", "name": "rates", "workflow": endpoint.name, "input": [{"seconds": 5}]}
    server.write("rate.test.yaml", json.dumps(test | {"expect": {"rows": [{"seconds": 5, "charge": 10}]}}))
    server.cli("test", "rate.test.yaml")
    assert not (server.folder / "never.csv").exists()


VALUES = st.sampled_from(["null", "true", "0", "-0", "-7", "1.10", "1e999", '"a"', '"\\""', "[1.0]", '{"a":{}}'])
INTEGERS = st.integers(-(2**64), 2**64).map(str)
OBJECTS = st.dictionaries(st.sampled_from(["a", "A", "*", "", "^a$"]), VALUES | INTEGERS).map(
    lambda members: ("{" + ",".join(f'"{key}":{value}' for key, value in members.items()) + "}").encode()
)


@given(st.lists(OBJECTS | st.binary(max_size=3).filter(lambda text: b"{" not in text), max_size=8))
def test_each_document_comes_out_as_it_went_in(texts):
    refused = []
    batches = alike.batches(texts, range(len(texts)), lambda index, reason: refused.append(index))
    assert refused == [index for index, text in enumerate(texts) if b"{" not in text]
    back = {n: text for rows in batches for n, text in zip(rows[ORIGIN], documents(rows), strict=True)}
    assert back == {index: text.decode() for index, text in enumerate(texts) if index not in refused}
    assert all(rows.schema[ORIGIN] == pl.UInt64 for rows in batches)
