import csv
import io
import json

import httpx2
import pytest
from dataspaces import DATES_HOP, PEOPLE, held, spooled
from support import eventually

from towpath.errors import Conflict, Forbidden, Invalid, Stale

PSEUDONYMISE = {"uses": "pseudonymise", "with": {"columns": ["email"]}}


def column(text, name):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


def test_the_snapshot_is_taken_even_while_the_workflow_is_busy(space):
    space.offer("busy", [held("busy-gate")])
    workflow = space.hospital.client.get("workflow", "busy") | {"concurrency": 1}
    space.hospital.client.put(workflow)
    space.hospital.client.move_pin(space.hospital.client.pin("busy"))
    space.agree("busy")
    transfers = []
    for number in range(3):
        space.hospital.write("busy.csv", f"n\n{number}\n")
        transfers.append(space.university.client.consume("busy"))
        assert transfers[-1].acknowledged
    space.hospital.write("busy.csv", "n\nlater\n")
    space.hospital.write("busy-gate", "")
    ended = [space.university.client.transfer(each.id, wait=True) for each in transfers]
    assert list(map(space.text, ended)) == ["n\n0\n", "n\n1\n", "n\n2\n"]


def test_a_resource_can_be_offered_as_it_is(space):
    space.offer("bare")
    space.hospital.apply({"kind": "offering", "name": "bare", "resource": "bare", "columns": ["ID"]})
    space.agree("bare")
    assert space.text(space.consume("bare")) == "id\n007\n008\n"
    assert json.loads(space.text(space.consume("bare", format="json"))) == [{"id": "007"}, {"id": "008"}]
    with pytest.raises(Invalid, match="no format 'doc'"):
        space.consume("bare", format="doc")


def test_only_an_admin_s_move_of_the_pin_changes_what_is_released(space):
    hospital = space.hospital
    space.offer("pinned", [PSEUDONYMISE], columns=["id", "email"])
    space.agree("pinned")
    before = space.text(space.consume("pinned"))
    assert "@" not in before
    hospital.write("pinned.csv", PEOPLE.replace("createdAt", "national_id"))
    bare = {"name": "pinned", "steps": [{"uses": "input"}, {"uses": "output"}]}
    assert "towpath pin pinned" in hospital.apply(bare, client=hospital.as_role("designer"))[0].note
    hospital.client.put(hospital.client.get("offering", "pinned") | {"description": "Edited"})
    assert space.text(space.consume("pinned")) == before

    shown = hospital.client.pin("pinned")
    assert "pseudonymise" in shown.diff
    hospital.as_role("designer").put(hospital.client.get("workflow", "pinned") | {"description": "Unseen"})
    with pytest.raises(Stale):
        hospital.client.move_pin(shown)
    hospital.client.move_pin(hospital.client.pin("pinned"))
    assert space.text(space.consume("pinned")) == "id,email\n007,first@example.org\n008,second@example.org\n"
    assert [(each.pin, each.versions["workflow/pinned"]) for each in hospital.client.releases("pinned")] == [
        (1, 1),
        (1, 1),
        (2, 3),
    ]


@pytest.mark.parametrize("linkable", [False, True])
def test_each_contract_gets_its_own_pseudonyms(space, linkable):
    name = f"hashed-{linkable}"
    space.hospital.apply({"name": "inner", "steps": [{"uses": "input"}, PSEUDONYMISE, {"uses": "output"}]})
    space.offer(name, [{"uses": "workflow", "with": {"name": "inner"}}], linkable=linkable)
    for contract in ("a", "b"):
        space.agree(f"{name}-{contract}", name)
    first, again, other = (column(space.text(space.consume(f"{name}-{each}")), "email") for each in "aab")
    assert first == again
    assert len({*first, *other}) == (2 if linkable else 4)


def test_a_failure_tells_the_consumer_nothing_and_releases_nothing(space):
    space.offer("failing", [{"id": "private_step", "uses": "cast", "with": {"columns": {"name": "integer"}}}])
    space.agree("failing", chain=[DATES_HOP])
    failed = space.consume("failing")
    with pytest.raises(Conflict, match="in use by: offering failing"):
        space.hospital.client.delete("workflow", "failing")
    space.hospital.client.delete("workflow", "failing", force=True)
    missing = space.consume("failing")
    for transfer, cause in ((failed, "private_step"), (missing, "which was deleted")):
        assert transfer.error == "hospital/failing could not prepare the data. Its node knows why."
        assert [hop.status for hop in transfer.hops] == ["failed", "pending", "pending"]
        own = space.hospital.client.transfer(transfer.id)
        assert cause in own.error
        assert space.hospital.client.status(own.hops[0].run).status == "failed"
        for node in space.nodes.values():
            eventually(lambda: not spooled(node, transfer))  # noqa: B023
    with pytest.raises(Conflict, match="part of a transfer"):
        space.hospital.client.retry(own.hops[0].run)
    assert space.hospital.client.releases("failing") == []


def test_the_latest_result_of_the_pinned_version_is_served(space):
    hospital = space.hospital
    hospital.write("nightly.csv", PEOPLE)
    steps = [{"uses": "input", "with": {"path": "nightly.csv"}}, PSEUDONYMISE, {"uses": "output"}]
    workflow = {"name": "nightly", "steps": steps, "triggers": [{"cron": "0 3 1 1 *"}]}
    offering = {
        "kind": "offering",
        "name": "nightly",
        "workflow": "nightly",
        "latest": True,
        "columns": ["id", "email"],
    }
    with pytest.raises(Invalid, match=r"pseudonyms: \[email\]"):
        hospital.apply(workflow, offering)
    hospital.apply(workflow, offering | {"pseudonyms": ["email"], "max_age": "1h"})
    for contract in ("nightly-a", "nightly-b"):
        space.agree(contract, "nightly")
    assert space.consume("nightly-a").status == "failed"

    run = hospital.client.run("nightly", wait=True)
    hospital.write("nightly.csv", PEOPLE.replace("007", "009"))
    hospital.client.run(
        "nightly", inputs={"": hospital.client.upload("a.csv", io.BytesIO(b"id,email\n1,x\n"))}, wait=True
    )
    hospital.apply(workflow | {"steps": [steps[0], steps[2]]})
    hospital.client.run("nightly", wait=True)
    first, other = space.consume("nightly-a"), space.consume("nightly-b")
    assert column(space.text(first), "id") == ["007", "008"]
    assert len({*column(space.text(first), "email"), *column(space.text(other), "email")}) == 4
    [entry] = [each for each in space.university.client.catalogues("hospital")[0].offerings if each.name == "nightly"]
    assert first.as_of == entry.as_of == run.started_at


def test_a_result_that_is_too_old_is_not_served(space):
    space.hospital.write("stale.csv", PEOPLE)
    steps = [{"uses": "input", "with": {"path": "stale.csv"}}, {"uses": "output"}]
    offering = {
        "kind": "offering",
        "name": "stale",
        "workflow": "stale",
        "latest": True,
        "columns": "all",
        "max_age": "1ms",
    }
    space.hospital.apply({"name": "stale", "steps": steps}, offering)
    space.hospital.client.run("stale", wait=True)
    space.agree("stale")
    transfer = space.consume("stale")
    assert "older than 1ms" in space.hospital.client.transfer(transfer.id).error


@pytest.mark.parametrize(("party", "chain"), [("hospital", []), ("university", [DATES_HOP])])
def test_a_pull_address(space, party, chain):
    name, node = f"pulled-{party}", space.nodes[party]
    space.offer(name, columns=["id", "createdAt"])
    space.agree(name, chain=chain, max_uses=2)
    address = node.client.pull_address(name)
    answer = httpx2.get(address.url, timeout=60)
    assert (answer.headers["Content-Type"].split(";")[0], column(answer.text, "id")) == ("text/csv", ["007", "008"])
    bearer = {"Authorization": f"Bearer {address.token}"}
    assert httpx2.get(f"{node.url}/api/v1/pull/{name}.json", headers=bearer, timeout=60).json()[0]["id"] == "007"
    assert "used up" in httpx2.get(address.url).json()["detail"]
    for path in ("pull/other.csv", "runs", "transfers"):
        assert httpx2.get(f"{node.url}/api/v1/{path}", headers=bearer).status_code == 403
    assert node.request("GET", f"/pull/{name}.csv").status_code == 403
    assert {each.pulled_by for each in space.hospital.client.releases(name)} == {None if chain else address.token_name}
    node.client.revoke_token(address.token_name)
    assert httpx2.get(address.url).status_code == 401
    if chain:
        with pytest.raises(Conflict, match="goes to university"):
            space.hospital.client.pull_address(name)


def test_the_consumer_feeds_its_own_workflow(space):
    space.offer("fed")
    space.agree("fed")
    steps = [{"uses": "input"}, {"uses": "write", "with": {"path": "${params.file}.csv"}}]
    space.university.apply({"name": "store", "params": {"file": {}}, "steps": steps})
    with pytest.raises(Invalid, match=r"params\.file"):
        space.consume("fed", workflow="store")
    space.university.cli("consume", "fed", "--workflow", "store", "-p", "file=stored")
    assert space.university.read("stored.csv") == PEOPLE
    assert space.hospital.client.contract("fed").uses == 1


def test_a_release_starts_no_follower(space):
    space.offer("followed")
    follower = {
        "name": "follower",
        "triggers": [{"after": "followed"}],
        "steps": [{"uses": "input"}, {"uses": "count"}],
    }
    space.hospital.apply(follower)
    space.agree("followed")
    assert space.consume("followed").status == "completed"
    assert space.hospital.client.runs("follower") == []


def test_a_pull_address_ends_with_its_terms(space):
    space.offer("repulled", columns=["id"])
    space.agree("repulled", consumer="hospital")
    address = space.hospital.client.pull_address("repulled")
    space.offer("repulled")
    space.agree("repulled", consumer="hospital")
    assert "has changed or ended" in httpx2.get(address.url).json()["detail"]
    space.hospital.client.delete("contract", "repulled")
    assert httpx2.get(address.url).json()["detail"] == "There is no contract 'repulled'."


def test_rolling_an_offering_back_does_not_move_its_pin(space):
    hospital = space.hospital
    space.offer("rolled", [PSEUDONYMISE])
    space.agree("rolled")
    hospital.apply({"name": "rolled", "steps": [{"uses": "input"}, {"uses": "output"}]})
    [change] = hospital.apply({"kind": "offering", "name": "rolled", "resource": "rolled", "columns": "all"})
    assert "No workflow prepares the rows" in change.note
    hospital.client.rollback("offering", "rolled", 1)
    assert "@" not in space.text(space.consume("rolled"))


def test_what_another_workflow_hands_over_is_never_the_latest_result(space):
    space.offer("upstream")
    follower = {"name": "handed", "triggers": [{"after": "upstream"}], "steps": [{"uses": "input"}, {"uses": "output"}]}
    offering = {"kind": "offering", "name": "handed", "workflow": "handed", "latest": True, "columns": "all"}
    with pytest.raises(Invalid, match="reads its own source"):
        space.hospital.apply(follower, offering)


def test_a_resource_s_allow_holds_through_a_transfer_and_stays_private(space):
    hospital, designer = space.hospital, space.hospital.as_role("designer")
    space.offer("narrowed")
    designer.put(designer.get("workflow", "narrowed") | {"description": "A designer's"})
    hospital.client.move_pin(hospital.client.pin("narrowed"))
    space.agree("narrowed", consumer="hospital")
    transfer = designer.consume("narrowed", wait=True)
    hospital.client.put(hospital.client.get("resource", "narrowed") | {"allow": []})
    with pytest.raises(Forbidden, match="does not list designer"):
        designer.download_transfer(transfer.id, io.BytesIO())
    assert space.university.client.catalogues("hospital")[0].error is None


@pytest.mark.parametrize("how", ["delete", "cancel"])
def test_what_is_under_way_can_be_stopped(space, how):
    space.offer(how, [held(f"{how}-gate")])
    space.agree(how)
    transfer = space.university.client.consume(how)
    if how == "delete":
        space.hospital.client.delete("offering", how, force=True)
        space.hospital.write("delete-gate", "")
    else:
        space.university.cli("cancel", transfer.id)
    assert space.university.client.transfer(transfer.id, wait=True).status == "failed"
    assert space.hospital.client.transfer(transfer.id, wait=True).status == "failed"
    assert space.hospital.client.releases(how) == []
