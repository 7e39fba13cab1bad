"""Decoding, state and encoding in one queue."""

import gzip
import os

from support import eventually, step_of

WORKFLOW = """
kind: format
name: usage
layout: fixed
header: {fields: [{value: H, width: 1}, {name: sequence, width: 3, type: integer}]}
records:
  part:
    fields:
      - {name: id, width: 2}
      - {name: type, width: 1}
      - {name: charge, width: 4, type: number, decimals: 2}
trailer: {fields: [{value: T, width: 1}, {holds: count, width: 2}, {holds: sum, of: charge, width: 5, decimals: 2}]}
---
kind: workflow
name: mediation_with_state
params: {flush: {type: boolean, default: false}}
steps:
  - {uses: collect, with: {path: in/*, archive: done, set_aside: bad, settle: 1ms}}
  - {uses: decode, with: {format: usage}}
  - {uses: deduplicate, id: once, with: {keys: [id, type], within: 30d}}
  - uses: sessions
    id: calls
    with:
      by: [id]
      columns: {type: last(type), charge: sum(charge)}
      close_when: type = 'e'
      timeout: 1h
      flush: ${params.flush}
  - {uses: encode, with: {format: usage, header: {sequence: "${batch.sequence}"}}}
  - {uses: write, with: {path: "out/${batch.sequence}_${batch.kind}.dat"}}
"""


def test_each_charge_is_billed_once_and_a_cut_file_leaves_no_trace(project):
    files = {
        "a.dat.gz": gzip.compress(b"H001\n01s0010\n02s0020\nT0200030\n"),
        "b.dat": b"H002\n01e0005\n03e0",
        "c.dat": b"H002\n01s0010\n01e0005\nT0200015\n",
    }
    for age, (name, content) in enumerate(files.items()):
        os.utime(project.write(f"in/{name}", content), (10**9 + age,) * 2)
    run = project.run(WORKFLOW, {"flush": True})
    assert run.status == "completed", run.error
    assert {path.name: path.read_text() for path in project.folder.glob("out/*")} == {
        "1_file.dat": "H001\nT0000000\n",
        "2_file.dat": "H002\n01e0015\nT0100015\n",
        "3_flush.dat": "H003\n02s0020\nT0100020\n",
    }
    assert (os.listdir(project.folder / "bad"), step_of(run, "once").filtered) == (["b.dat"], 1)


def test_a_tick_closes_the_sessions_that_no_file_will(server):
    settings = {"by": ["id"], "columns": {"n": "sum(n)", "tags": "last(tags)"}, "timeout": "500ms"}
    steps = [
        {"uses": "collect", "with": {"path": "ticks/*.jsonl", "delete": True, "settle": "1ms"}},
        {"id": "visits", "uses": "sessions", "with": settings},
        {"uses": "write", "with": {"path": "visits/${batch.kind}${batch.sequence}.jsonl"}},
    ]
    server.write("ticks/a.jsonl", '{"id":7,"n":1.10,"tags":[1]}\n{"id":7,"n":2,"tags":{"a":1.0}}\n')
    server.apply({"name": "ticks", "triggers": [{"cron": "* * * * * *"}], "steps": steps})
    eventually((server.folder / "visits/flush2.jsonl").exists)
    assert server.read("visits/flush2.jsonl") == '{"id":7,"n":3.1,"tags":{"a":1.0},"closed_by":"timeout"}\n'
