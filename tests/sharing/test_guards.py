"""Requests that a faulty or dishonest partner would send, made with the keys of the test's own nodes."""

import base64
import os
import time
from contextlib import closing
from hashlib import sha256

import httpx2
import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from dataspaces import held
from support import eventually

from towpath.access.secrets import Secrets
from towpath.dataspace import statements
from towpath.dataspace.messages import HEADER, PREFIX, Ending, Handover, Progress, Whereabouts
from towpath.dataspace.statements import Envelope, Order, Receipt
from towpath.node.operation import all_operations
from towpath.store import Store
from towpath.store.runs import new_run_id

ROWS = b"id\n1\n2\n3\n"


class Forger:
    def __init__(self, space):
        self.space, self.keys = space, {"stranger": Ed25519PrivateKey.generate()}
        for name, node in space.nodes.items():
            home = node.folder / ".towpath"
            with closing((store := Store(home / "store.db")).database):
                key = Secrets(store, home / "keys/node.key").node_key("signing_key")
            self.keys[name] = Ed25519PrivateKey.from_private_bytes(bytes.fromhex(key))
        space.offer("guarded", [held("never")])
        space.agree("guarded", chain=[space.process("guarded")])
        self.digest = space.university.client.terms("guarded").digest

    def sign(self, by, statement):
        return statements.sign(statement, by, self.keys[by])

    def order(self, by="university"):
        return self.sign(by, Order(new_run_id(), "guarded", self.digest, time.time()))

    def handover(self, order=None, by="hospital", **changes):
        order = order or self.order()
        transfer, got = statements.read(order, Order).transfer, statements.digest_of(order)
        receipt = Receipt(transfer, 0, got, sha256(ROWS).hexdigest(), "csv", len(ROWS), 3, time.time())
        return Handover(order, [self.sign(by, msgspec.structs.replace(receipt, **changes))], "csv")

    def request(self, by, to, operation, message, file=b"", *, age=0, meant_for=None):
        line = msgspec.json.encode(message)
        envelope = Envelope(
            meant_for or to, operation, sha256(line).hexdigest(), time.time() - age, os.urandom(16).hex()
        )
        header = base64.b64encode(msgspec.json.encode(self.sign(by, envelope)))
        return {
            "url": self.space.nodes[to].url + PREFIX + operation,
            "headers": {HEADER: header},
            "content": line + b"\n" + file,
        }

    def refusal(self, to, request):
        """Its words, which must be in the audit trail too."""
        client = self.space.nodes[to].client
        runs = len(client.runs("guarded"))
        answer = httpx2.post(**request)
        assert answer.status_code in (401, 403, 409, 413)
        assert answer.json()["detail"] in client.audit(action="refuse")[0].detail
        assert len(client.runs("guarded")) == runs
        return answer.json()["detail"]

    def refused(self, by, to, *arguments, **options):
        return self.refusal(to, self.request(by, to, *arguments, **options))


@pytest.fixture(scope="module")
def forger(space):
    return Forger(space)


def test_a_stranger_is_refused(forger):
    assert "not signed by a partner" in forger.refused("stranger", "hospital", "catalogue", {})
    assert "not signed by a partner" in forger.refusal(
        "hospital", {"url": forger.space.hospital.url + PREFIX + "order"}
    )
    own = forger.keys["university"]
    forger.keys["university"] = forger.keys["stranger"]
    try:
        assert "not signed by a partner" in forger.refused("university", "hospital", "catalogue", {})
    finally:
        forger.keys["university"] = own


def test_a_replay_is_refused_also_after_a_restart(forger):
    request = forger.request("university", "hospital", "catalogue", {})
    assert httpx2.post(**request).status_code == 200
    forger.space.hospital.down()
    forger.space.hospital.up()
    assert "replay" in forger.refusal("hospital", request)
    assert "is old" in forger.refused("university", "hospital", "catalogue", {}, age=301)
    assert "another node" in forger.refused("university", "hospital", "catalogue", {}, meant_for="formatter")


def test_an_altered_body_is_refused(forger):
    request = forger.request("university", "hospital", "order", forger.order())
    assert "not the one that was signed" in forger.refusal("hospital", request | {"content": b" " + request["content"]})
    altered = ROWS.replace(b"2", b"7")
    assert "not the one that its receipt" in forger.refused(
        "hospital", "formatter", "handover", forger.handover(), altered
    )


def test_an_oversized_body_is_refused(forger):
    assert "larger than its receipt" in forger.refused("hospital", "formatter", "handover", forger.handover(), ROWS * 2)
    assert "up to 50 GB" in forger.refused("hospital", "formatter", "handover", forger.handover(bytes=2**40), ROWS)
    assert "A message may have" in forger.refused("university", "hospital", "catalogue", {"a": "a" * 2**20})


def test_only_the_predecessor_hands_over(forger):
    assert "A hop was skipped" in forger.refused("hospital", "university", "handover", forger.handover(), ROWS)
    assert "does not come before" in forger.refused("university", "formatter", "handover", forger.handover(), ROWS)
    assert "signed no contract" in forger.refused("broker", "formatter", "handover", forger.handover(), ROWS)
    assert "has to be hospital's" in forger.refused(
        "hospital", "formatter", "handover", forger.handover(by="broker"), ROWS
    )
    unordered = forger.handover(forger.order("hospital"))
    assert "Only university can consume" in forger.refused("hospital", "formatter", "handover", unordered, ROWS)
    assert "Only university can consume" in forger.refused("formatter", "hospital", "order", forger.order("formatter"))


def test_only_those_with_a_part_speak_of_a_transfer(forger):
    university = forger.space.university.client
    transfer = university.consume("guarded")
    order = msgspec.convert(university.receipt(transfer.id)["order"], statements.Signed)
    assert "no such part" in forger.refused("formatter", "university", "progress", Progress(transfer.id, 0, "failed"))
    assert "Only the receiver" in forger.refused("formatter", "hospital", "ending", Ending(order, error="No."))
    assert "no part" in forger.refused("broker", "hospital", "status", Whereabouts(transfer.id, 0))
    assert university.transfer(transfer.id).status == "running"
    forger.space.hospital.client.cancel(forger.space.hospital.client.transfer(transfer.id).hops[0].run)
    assert university.transfer(transfer.id, wait=True).status == "failed"


def test_a_cut_hand_over_goes_on_where_it_stopped_and_counts_once(forger):
    handover, formatter = forger.handover(), forger.space.formatter.client
    there = Whereabouts(statements.read(handover.order, Order).transfer, 1)
    request = forger.request("hospital", "formatter", "handover", handover, ROWS[:5])

    def status():
        return httpx2.post(**forger.request("hospital", "formatter", "status", there)).json()

    def cut():
        yield request["content"]
        time.sleep(0.2)
        raise ConnectionAbortedError

    with pytest.raises(ConnectionAbortedError):
        httpx2.post(**request | {"content": cut()})
    handover.offset = eventually(lambda: status().get("received"))
    assert handover.offset == 5
    for _ in range(2):
        assert httpx2.post(**forger.request("hospital", "formatter", "handover", handover, ROWS[5:])).status_code == 200
    ended = formatter.transfer(there.transfer, wait=True)
    assert "university refuses: The transfer has ended" in ended.error
    [run] = [each for each in formatter.runs("guarded") if each.id == ended.hops[1].run]
    assert (run.status, run.steps[-1].rows_in, len(formatter.runs("guarded"))) == ("completed", 3, 1)


def test_a_partner_s_signature_opens_no_route_of_the_api(forger):
    headers, node = forger.request("university", "hospital", "catalogue", {})["headers"], forger.space.hospital
    for operation in all_operations():
        method, path = operation.route.replace("{", "").replace("}", "").split()
        assert node.http.request(method, path, headers=headers).status_code == 401, operation.route
