import json
import signal

import pytest
from dataspaces import DATES, DATES_HOP, held
from support import eventually

from towpath.errors import Conflict, Forbidden, Invalid, Stale, Unavailable


def state(node, name):
    return next((each.state for each in node.client.contracts() if each.name == name), None)


def test_an_orchestrator_proposes_and_every_party_must_sign(space):
    space.offer("brokered", columns=["id", "createdAt"])
    broker = space.nodes["broker"]
    broker.apply(space.contract("brokered", chain=[DATES_HOP], purpose="A study"))
    for party in ("hospital", "formatter", "university"):
        with pytest.raises(Conflict, match="not in force"):
            eventually(lambda: state(space.university, "brokered")) and space.consume("brokered")
        eventually(lambda: state(space.nodes[party], "brokered"))  # noqa: B023
        assert space.nodes[party].client.contract("brokered").awaits_us
        terms = space.nodes[party].client.terms("brokered")
        assert terms.offerings["hospital/brokered"].columns == ["id", "createdAt"]
        space.nodes[party].client.sign(terms)
    assert space.text(space.consume("brokered")) == "id,createdAt\n007,31/01/2027\n008,01/12/2026\n"
    assert state(broker, "brokered") == "in_force"
    assert broker.client.transfers() == []
    for attempt in (broker.client.terms, broker.client.revoke):
        with pytest.raises(Conflict, match="no party"):
            attempt("brokered")

    broker.apply(space.contract("brokered", purpose="Another study"))
    eventually(lambda: space.hospital.client.contract("brokered").proposals)
    broker.client.delete("contract", "brokered")
    eventually(lambda: not space.hospital.client.contract("brokered").proposals)
    assert space.consume("brokered").status == "completed"


def test_a_change_needs_every_signature_again(space):
    space.offer("changed")
    space.agree("changed")
    space.university.apply(space.contract("changed", purpose="Marketing"))
    [proposal] = eventually(lambda: space.hospital.client.contract("changed").proposals)
    assert (proposal.by, space.hospital.client.contract("changed").contract.purpose) == ("university", "")
    space.sign("university", "changed")
    with pytest.raises(Conflict, match="awaits the signature of hospital"):
        space.consume("changed")
    assert "+purpose: Marketing" in space.hospital.client.terms("changed", "university").diff
    space.sign("hospital", "changed", "university")
    assert space.consume("changed").status == "completed"
    assert space.hospital.client.history("contract", "changed")[0].message == "Proposed by university"


def test_more_columns_need_every_signature_again(space):
    space.offer("widened", columns=["id"])
    space.agree("widened")
    shown = space.university.client.terms("widened")
    space.offer("widened", columns=["id", "email"])
    assert "An offering or a key has changed" in space.consume("widened").error
    with pytest.raises(Stale):
        space.university.client.sign(shown)
    space.sign("hospital", "widened")
    assert state(space.university, "widened") == "proposed"
    space.sign("university", "widened")
    assert space.text(space.consume("widened")).startswith("id,email\n")


@pytest.mark.parametrize(
    ("hop", "message"),
    [
        ({"offering": "formatter/dates"}, r"chain\[0\].config.dateFormat: This is required"),
        (DATES_HOP | {"config": {"dateFormat": {"fields": ["a"]}}}, "inputFormat"),
        (DATES_HOP | {"config": {"dateFormat": DATES, "extra": 1}}, "no parameter 'extra'"),
        ({"offering": "formatter/date"}, "Did you mean 'formatter/dates'"),
        ({"offering": "formatter/needy"}, "needs the columns email"),
        ({"offering": "hospital/checked"}, "offers data"),
    ],
)
def test_what_does_not_fit_cannot_be_signed(space, hop, message):
    space.offer("checked", columns=["id"])
    space.process("needy", input={"ID": "text", "email": "text"})
    space.university.apply(space.contract("checked", chain=[hop]))
    with pytest.raises(Invalid, match=message):
        space.university.client.terms("checked")


@pytest.mark.parametrize(
    ("name", "keys", "expected"),
    [("early", {"valid_from": "2999-01-01"}, "not_yet_valid"), ("over", {"valid_until": "2020-01-01"}, "expired")],
)
def test_it_holds_only_in_its_period(space, name, keys, expected):
    space.offer(name)
    space.agree(name, **keys)
    assert state(space.hospital, name) == expected
    with pytest.raises(Conflict, match="not in force"):
        space.consume(name)


def test_only_uses_in_which_rows_left_count(space):
    space.offer("limited", columns=["id"])
    space.agree("limited", max_uses=2)
    space.hospital.write("limited.csv", "other\n1\n")
    assert space.consume("limited").status == "failed"
    space.hospital.write("limited.csv", "id\n1\n")
    ordered = [space.university.client.consume("limited") for _ in range(4)]
    ended = [space.university.client.transfer(each.id, wait=True) for each in ordered]
    assert [each.status for each in ended] == ["completed", "completed", "failed", "failed"]
    assert "is used up" in ended[-1].error
    assert space.hospital.client.contract("limited").uses == 2


def test_any_party_revokes_and_what_is_under_way_ends(space):
    space.offer("revoked", [held("revoked-gate")])
    space.agree("revoked", chain=[DATES_HOP])
    transfer = space.university.client.consume("revoked")
    space.hospital.reached("revoked-gate")
    assert space.formatter.client.revoke("revoked") == []
    assert "formatter has revoked it" in space.university.client.transfer(transfer.id, wait=True).error
    assert space.hospital.ended("revoked")[0].status == "cancelled"
    assert space.hospital.client.releases("revoked") == []
    with pytest.raises(Conflict, match="formatter has revoked"):
        space.sign("formatter", "revoked")


def test_a_party_that_was_away_hears_of_it(space):
    space.offer("away")
    space.agree("away")
    space.university.apply(space.contract("unseen", "away"))
    space.hospital.down(signal.SIGKILL)
    try:
        with pytest.raises(Unavailable, match="hospital cannot be reached"):
            space.university.client.terms("unseen")
        assert space.university.client.revoke("away") == ["hospital"]
    finally:
        space.hospital.up()
    eventually(lambda: state(space.hospital, "away") == "revoked")


def test_sharing_is_for_admins(space):
    designer = space.hospital.as_role("designer")
    for document in ({"kind": "offering", "name": "x", "resource": "x", "columns": "all"}, space.contract("x")):
        with pytest.raises(Forbidden):
            space.hospital.apply(document, client=designer)


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"kind": "offering", "resource": "r"}, "Say which `columns`"),
        ({"kind": "offering", "resource": "absent", "columns": "all"}, "no resource 'absent'"),
        ({"kind": "participant", "url": "http://partner.example", "key": "ed25519:" + "0" * 64}, "Use https"),
        ({"kind": "contract", "provider": "hospital/absent", "consumer": "university"}, "no offering 'absent'"),
        ({"kind": "contract", "provider": "nobody/x", "consumer": "hospital"}, "no participant 'nobody'"),
        ({"kind": "contract", "provider": "a/b", "consumer": "c", "valid_until": "31/01/2027"}, "Write a day as"),
    ],
)
def test_mistakes_in_definitions(space, document, message):
    with pytest.raises(Invalid, match=message):
        space.hospital.apply({"name": "mistaken"} | document)


def test_a_revoked_contract_never_comes_back(space):
    space.offer("final")
    space.agree("final")
    space.university.client.revoke("final")
    space.university.apply(space.contract("final", purpose="In between"))
    space.university.apply(space.contract("final"))
    with pytest.raises(Conflict, match="university has revoked"):
        space.sign("university", "final")
    assert state(space.hospital, "final") == "revoked"


def test_a_stranger_s_version_is_dismissed_and_can_be_proposed_again(space):
    space.offer("clash")
    space.agree("clash")
    broker = space.nodes["broker"]
    for _ in range(2):
        broker.apply(space.contract("clash", purpose="Another"))
        eventually(lambda: space.hospital.client.contract("clash").proposals)
        space.hospital.cli("dismiss", "clash", "broker")
        status = space.hospital.client.contract("clash")
        assert (status.state, status.awaits_us) == ("in_force", False)
        broker.client.delete("contract", "clash")


def test_what_waited_to_be_sent_does_not_leave_under_a_contract_that_changed_meanwhile(space):
    space.offer("meanwhile", columns=["id", "email"])
    space.agree("meanwhile", chain=[space.process("onward")])
    space.formatter.down(signal.SIGKILL)
    transfer = space.university.client.consume("meanwhile")
    eventually(lambda: space.hospital.client.transfer(transfer.id).reason)
    space.hospital.down()
    space.hospital.define(
        json.dumps({"kind": "offering", "name": "meanwhile", "resource": "meanwhile", "columns": ["id"]})
    )
    space.hospital.cli("apply", "workflow.yaml")
    space.formatter.up()
    space.hospital.up()
    assert "not in force" in space.university.client.transfer(transfer.id, wait=True).error
    assert space.formatter.client.runs("onward") == []
