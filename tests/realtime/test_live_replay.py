"""Replaying what a deployment has rejected."""

from deploying import OUTPUT, derive, write
from support import eventually


def test_rejected_requests_are_replayed_into_files_of_their_own(server, endpoint):
    check = {"uses": "validate", "with": {"rules": {"positive": "n > 0"}}, "on_error": "reject"}
    steps = [check, derive(twice="n * 2"), write(path="charges/all.csv"), OUTPUT]
    endpoint.deploy(steps, source={"on_error": "reject"})
    for body in ({"n": 1}, {"n": -2}, b'{"n": 3'):
        endpoint.post(body)
    client, which = server.client, {"workflow": endpoint.name}
    eventually(lambda: client.search_errors(**which).total == 2)
    client.correct_errors({"n": "2"}, step="validate", **which)
    client.correct_errors({"text": '{"n": 3}'}, step="listen", **which)
    runs = client.replay_errors(wait=True, **which)
    assert [run.error for run in runs] == [None, None]
    assert [server.read(f"charges/all-replay-{run.id}.csv") for run in runs] == ["n,twice\n2,4\n", "n,twice\n3,6\n"]
    endpoint.post({"n": 4})
    assert (server.read("charges/all.csv"), client.search_errors(**which).total) == ("n,twice\n1,2\n4,8\n", 0)


def test_rejects_that_are_alike_share_a_replay(server, endpoint):
    def steps(rule):
        return [
            {"uses": "validate", "with": {"rules": {"rule": rule}}, "on_error": "reject"},
            write(path="alike.jsonl"),
        ]

    deployment = endpoint.deploy(steps("n > 10")).deployment
    for body in ({"n": 1}, {"n": 2, "more": True}, {"n": 3}, {"n": 0}):
        assert endpoint.post(body)[0] == 422
    client, which = server.client, {"workflow": endpoint.name}
    eventually(lambda: client.search_errors(**which).total == 4)
    assert len(server.request("GET", f"/runs/{deployment.run}/rejects").text.splitlines()) == 4
    endpoint.apply(steps("n > 0"))
    runs = client.replay_errors(wait=True, **which)
    written = [server.read(f"alike-replay-{run.id}.jsonl") for run in runs]
    assert (written, client.search_errors(**which).total) == (['{"n":1}\n{"n":3}\n', '{"n":2,"more":true}\n'], 1)
    client.correct_errors({"n": "5"}, **which)
    [run] = client.replay_errors(wait=True, **which)
    assert (server.read(f"alike-replay-{run.id}.jsonl"), client.search_errors(**which).total) == ('{"n":5}\n', 0)
