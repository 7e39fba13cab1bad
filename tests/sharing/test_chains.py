import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from dataspaces import DATES_HOP, held, spooled
from support import eventually

AWKWARD = {
    "csv": 'a;b,n\n007,1.10\n"x\ny",NA\n"",12345678901234567890\n+32,\n',
    "jsonl": '{"a":1.10,"b":{"c":[1,"2",null]}}\n{"a":12345678901234567890,"b":"x"}\n{"a":null}\n',
}


def append(letter):
    return {"uses": "derive", "with": {"columns": {"id": f"id || '{letter}'"}}}


@pytest.mark.parametrize("kind", AWKWARD)
def test_a_chain_gives_what_one_local_workflow_would(space, project, kind):
    space.offer(f"exact-{kind}", data=AWKWARD[kind], file=kind)
    space.agree(f"exact-{kind}", chain=[space.process("through")] * 2)
    local = project.transform([], AWKWARD[kind], input=f"in.{kind}", output=f"out.{kind}")
    assert space.text(space.consume(f"exact-{kind}")) == local


def test_a_node_may_hold_several_places_and_keeps_no_copy(space):
    space.offer("winding", columns=["id"])
    reject = {"uses": "validate", "on_error": "reject", "with": {"rules": {"kept": "id <> '008ab'"}}}
    chain = [
        space.process("a", [append("a")]),
        space.process("b", [append("b"), reject]),
        space.process("c", [append("c")], space.hospital),
        space.process("d", [append("d")], space.university),
    ]
    space.agree("winding", chain=chain)
    transfer = space.consume("winding")
    assert space.text(transfer) == "id\n007abcd\n"
    assert [(hop.rows, hop.rejected) for hop in transfer.hops] == [(2, 0), (2, 0), (1, 1), (1, 0), (1, 0), (1, 0)]
    eventually(lambda: space.formatter.client.transfer(transfer.id).status == "completed")
    eventually(lambda: not spooled(space.formatter, transfer))
    assert space.formatter.rejects(space.formatter.client.runs("b")[0]) == []
    eventually(lambda: [path.parts[-3] for path in spooled(space.hospital, transfer)] == [f"{transfer.id}-0"])


def test_a_slow_hop_is_named_and_the_rows_still_arrive(space):
    space.offer("slow", columns=["id"])
    space.agree("slow", chain=[space.process("stalling", [held("slow-gate")])], warn_after="1s")
    transfer = space.university.client.consume("slow")

    def late_with_the_rows():
        """A hop that is slow to take them is late too."""
        now = space.university.client.transfer(transfer.id)
        return now.hops[0].status == "completed" and now.hops[1].late and now

    late = eventually(late_with_the_rows)
    assert [hop.status for hop in late.hops] == ["completed", "running", "pending"]
    assert "formatter/stalling is late" in late.reason
    assert "formatter/stalling is late" in space.university.read("server.log")
    space.formatter.write("slow-gate", "")
    assert space.text(space.university.client.transfer(transfer.id, wait=True)) == "id\n007\n008\n"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_a_silent_hop_fails_the_transfer_at_the_deadline(space, how):
    name = f"silent-{how.value}"
    space.offer(name)
    space.agree(name, chain=[DATES_HOP], deadline="4s")  # The provider has to keep it too.
    space.formatter.process.send_signal(how)
    try:
        transfer = space.consume(name)
    finally:
        space.formatter.process.send_signal(signal.SIGCONT)
        if how == signal.SIGKILL:
            space.formatter.process.wait()
            space.formatter.up()
    assert transfer.error.startswith("formatter/dates has missed the deadline of 4s.")
    for node in (space.hospital, space.formatter):
        eventually(lambda: [each.status for each in node.client.transfers(name)] == ["failed"])  # noqa: B023
    eventually(lambda: not spooled(space.formatter, transfer))
    assert space.university.client.transfer(transfer.id).status == "failed"


def test_a_failing_hop_is_named_to_both_ends(space):
    space.offer("unfit", data="createdAt\nyesterday\n")
    space.agree("unfit", chain=[DATES_HOP])
    transfer = space.consume("unfit")
    assert transfer.error == "formatter/dates could not process the data. Its node knows why."
    assert space.hospital.client.transfer(transfer.id, wait=True).error == transfer.error
    assert "createdAt" in space.formatter.client.transfer(transfer.id).error
    [release] = space.hospital.client.releases("unfit")
    assert (release.status, release.delivered_at) == ("failed", None)


def test_fifty_at_once(space):
    space.offer("many", columns=["id", "createdAt"])
    space.agree("many", chain=[DATES_HOP])
    with ThreadPoolExecutor(50) as pool:
        texts = list(pool.map(lambda _: space.text(space.consume("many")), range(50)))
    assert texts == ["id,createdAt\n007,31/01/2027\n008,01/12/2026\n"] * 50
    assert len({each.transfer for each in space.hospital.client.releases("many")}) == 50


def test_rows_arrive_once_whichever_node_is_killed(space):
    kill_at_random(space, kills=6, seed=3)


def kill_at_random(space, kills, seed):
    chance = random.Random(seed)
    data = "n,text\n" + "".join(f"{n},{chance.randbytes(30).hex()}\n" for n in range(60_000))
    space.offer("killed", data=data)
    space.agree("killed", chain=[space.process("relay")])
    steps = [{"uses": "input"}, {"uses": "write", "with": {"path": "killed/${run.id}.csv"}}]
    space.university.apply({"name": "take", "steps": steps})
    ordered = []
    for number in range(kills):
        ordered += [space.university.client.consume("killed", workflow="take", format="csv").id for _ in range(3)]
        time.sleep(chance.uniform(0, 0.2))
        node = (space.hospital, space.formatter, space.university)[number % 3]
        node.down(signal.SIGKILL)
        node.up()
    ended = [space.university.client.transfer(each, wait=True) for each in ordered]
    assert [each.error for each in ended] == [None] * len(ordered)
    assert {space.university.client.status(each.run, wait=True).status for each in ended} == {"completed"}
    assert [path.read_text() == data for path in (space.university.folder / "killed").iterdir()] == [True] * len(
        ordered
    )
    for node, workflow in ((space.hospital, "killed"), (space.formatter, "relay"), (space.university, "take")):
        assert len(node.client.runs(workflow, limit=1000)) == len(ordered)
    eventually(lambda: not any(spooled(space.formatter, each) for each in ended))


def test_verify_checks_the_whole_chain_offline(space, project):
    space.offer("proven", columns=["id", "createdAt"])
    space.agree("proven", chain=[DATES_HOP])
    university = space.university
    university.cli("consume", "proven", "--output", "proven.json")
    assert "is verified" in university.cli("verify", "proven.json").stdout

    content, receipt = university.read("proven.json"), university.read("proven.json.receipt.json")
    for name, node in space.nodes.items():
        project.write(f"partners/{name}.yaml", json.dumps(node.client.identity()))

    def verdict(content, receipt, *options, status=1):
        project.write("a.json", content)
        project.write("a.json.receipt.json", receipt)
        return project.cli("verify", "a.json", *options, status=status).stderr

    trust = ("--trust", "partners")
    verdict(content, receipt, *trust, status=0)
    assert "The key of hospital is not known" in verdict(content, receipt)
    assert "not the file that formatter/dates sent" in verdict(content.replace("007", "700"), receipt, *trust)
    assert "does not hold" in verdict(content, receipt.replace('\\"rows\\":2', '\\"rows\\":3', 1), *trust)
    whole = json.loads(receipt)
    assert "A hop was skipped" in verdict(content, json.dumps(whole | {"receipts": whole["receipts"][1:]}), *trust)
    assert "has not signed" in verdict(content, json.dumps(whole | {"signatures": whole["signatures"][1:]}), *trust)


@pytest.mark.parametrize(
    ("kept", "data"), [("1", '[{"id":1},{"id":2,"at":"x"}]'), ("0", '[{"id":1,"at":"x"}]'), ("2", "[]")]
)
def test_columns_without_a_value_pass_a_hop(space, project, kept, data):
    steps = [{"uses": "filter", "with": {"where": f"id = {kept}"}}]
    space.offer(f"sparse-{kept}", steps, data=data, file="json")
    space.agree(f"sparse-{kept}", chain=[space.process("through")])
    assert space.text(space.consume(f"sparse-{kept}", format="csv")) == project.transform(steps, data, input="in.json")
