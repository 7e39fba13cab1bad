"""A mediation engineer's job, on the example."""

import runpy
import shutil
import signal
import zlib
from decimal import Decimal

import yaml
from support import ROOT, eventually, step_of

from towpath.client import read_sources

EXAMPLE = ROOT / "examples" / "mediation"
calls = runpy.run_path(str(EXAMPLE / "switch.py"))["calls"]


def billed(server, sequence):
    """By id, the records of one batch, once its trailers are verified."""
    records = {}
    for path in server.folder.glob(f"files/billing/s7_{sequence:06}_*.dat"):
        _, *lines, trailer = path.read_text().splitlines(keepends=True)
        assert trailer == f"T,{len(lines)},{zlib.crc32(''.join(lines).encode()):08X}\n"
        records |= {line.split(",")[1]: line.strip().split(",")[2:] for line in lines}
    return records


def priced(text):
    return {
        line[1:13]: [line[13:28].strip(), line[28:43].strip(), f"{int(line[43:49]) * Decimal('0.0125')}"]
        for line in text.splitlines()[:-1]
    }


def test_forty_switches_are_billed_once_through_a_slow_upload_a_crash_and_a_wrong_rule(own_server):
    server, name, inbox = own_server.up(), "switches-s7", "files/s7/inbox"
    client, workflow = server.client, shutil.copy(EXAMPLE / "mediation.yaml", own_server.folder)
    table = yaml.safe_load((EXAMPLE / "switches.yaml").read_text())
    table["rows"] = [{"name": f"s{n}", "params": {"switch": f"s{n}"}} for n in range(40)]
    server.write("mediation.yaml", server.read("mediation.yaml").replace("digits: 6", "digits: 6\n      settle: 50ms"))
    client.apply(read_sources([workflow, server.write("switches.yaml", yaml.safe_dump(table))]))

    first, second = calls(1, 100_000), calls(2, 100)
    with server.write(f"{inbox}/00001.dat", "").open("w") as upload:
        upload.write(first[:1_000_000])
        upload.flush()
        server.write(f"{inbox}/00002.dat", second)
        eventually(lambda: [run for run in client.runs(name) if "until 00001.dat is whole" in (run.reason or "")])
        upload.write(first[1_000_000:])
    eventually(lambda: client.runs(name, trigger="file"))
    server.down(signal.SIGKILL)
    server.up()
    run = client.status(client.runs(name, trigger="change")[-1].id, wait=True)
    assert run.reason == "Files: 2 committed."
    checked = step_of(run, "plausible")
    assert (checked.rows_in, checked.rows_out, checked.rejected) == (100_100, 100_076, 24)
    for sequence, text in enumerate((first, second), 1):
        assert billed(server, sequence) == dict(list(priced(text).items())[12:])

    server.write(f"{inbox}/00003.dat", second)
    eventually(lambda: client.batches(name).files[0].status == "duplicate")

    server.write("mediation.yaml", server.read("mediation.yaml").replace("7200", "86400"))
    client.apply(read_sources([workflow]))
    assert [each.status for each in client.replay_errors(workflow=name, source="00001.dat", wait=True)] == ["completed"]
    assert billed(server, 3) == dict(list(priced(first).items())[:12])
    assert [each.count for each in client.errors()] == [12]

    client.rollback("workflow", "mediate", 1)
    client.pause(name)
    server.write(f"{inbox}/00004.dat", fourth := calls(4, 20))
    server.write("files/s8/inbox/00001.dat", fourth)
    eventually((server.folder / "files/billing/s8_000001_home.dat").exists)
    assert not billed(server, 4)
    client.resume(name)
    eventually((server.folder / "files/s7/done/00004.dat").exists)
    assert billed(server, 4) == dict(list(priced(fourth).items())[12:])
