"""New versions, crashes and restarts."""

import json
import signal
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from itertools import count

import pytest
from deploying import OUTPUT, TOKEN, Endpoint, derive, http_request, read_answer, write
from fronts import authority
from support import eventually, own, paths_in


@contextmanager
def calling(*callers):
    """Each makes a call with the next number, over and over. Gives the answers so far. None of them tries twice."""
    answers, numbers, done = [], count(), threading.Event()

    def keep_calling(call):
        while not done.wait(0.002):
            number = next(numbers)
            answers.append((number, call(number)))

    with ThreadPoolExecutor(len(callers)) as pool:
        threads = [pool.submit(keep_calling, each) for each in callers]
        try:
            yield answers
        finally:
            done.set()
    for thread in threads:
        thread.result()


def version(number, path):
    return [derive(version=str(number)), write(path=path), OUTPUT]


def test_new_versions_drop_no_request(server, endpoint):
    first = endpoint.deploy(version(1, "versions.jsonl")).deployment

    def over(client, answers):
        def call(n):
            client.sendall(http_request(b'{"n":%d}' % n))
            return json.loads(read_answer(answers)[1])

        return call

    with endpoint.raw() as busy, endpoint.raw() as idle, endpoint.raw() as (halfway, its_answers):
        with calling(over(*busy), lambda n: endpoint.post({"n": n})[1]) as answers, ThreadPoolExecutor() as pool:
            halfway.sendall((request := http_request(b'{"n":-1}'))[:-1])
            deploying = pool.submit(endpoint.deploy, version(2, "versions.jsonl"))
            eventually(lambda: answers and answers[-1][1]["version"] == 2)
            halfway.sendall(request[-1:])
            assert read_answer(its_answers) == (200, '{"n":-1,"version":1}')
            deploying.result()
            endpoint.deploy(version(3, "versions.jsonl"))
        assert [over(*each)(-2)["version"] for each in (busy, idle, (halfway, its_answers))] == [3, 3, 3]
    assert all(answer["n"] == n for n, answer in answers)
    written = [json.loads(line)["n"] for line in server.read("versions.jsonl").splitlines()]
    assert sorted(n for n in written if n >= 0) == sorted(n for n, _ in answers)
    assert server.client.status(first.run).status == "completed"
    assert [each.version for each in server.client.deployments(endpoint.name)] == [3]


def test_a_tcp_connection_moves_on_and_meets_the_new_token(server, endpoint):
    endpoint.deploy([derive(version="1"), OUTPUT], protocol="tcp")
    with endpoint.raw() as (client, answers):
        client.sendall(f'Bearer {TOKEN}\n{{"n":1}}\n{{"n"'.encode())
        assert answers.readline() == b'{"n":1,"version":1}\n'
        endpoint.deploy([derive(version="2"), OUTPUT], protocol="tcp")
        client.sendall(b":2}\n")
        assert answers.readline() == b'{"n":2,"version":2}\n'
        server.client.set_secret("other", "another token")
        endpoint.deploy([OUTPUT], protocol="tcp", token="${secrets.other}")
        assert json.loads(answers.readline())["error"]["status"] == 401


def test_a_broken_version_leaves_the_old_one_serving(server, endpoint):
    endpoint.deploy([OUTPUT])
    broken = {
        "There is no column 'secnds'": [derive(charge="secnds * 2"), OUTPUT],
        "is a folder": [write(path="folder.csv")],
    }
    (server.folder / "folder.csv").mkdir()
    for message, steps in broken.items():
        endpoint.apply(steps, example={"seconds": 1})
        deployment = server.client.deploy(endpoint.name, wait=True)
        assert message in deployment.error
        assert deployment.warning == "Version 1 is still serving."
        assert endpoint.post({"n": 1}) == (200, {"n": 1})


def test_without_an_example_a_version_is_tried_on_recent_requests(server, endpoint):
    sinks = [write(path="tried.csv"), own("note") | {"from": "listen"}]
    endpoint.deploy([derive(charge="n * 2"), *sinks])
    assert endpoint.post({"n": 4711})[0] == 204
    broken = {"There is no column 'm'": derive(charge="m * 2"), "header lacks": derive(charge="n", more="1")}
    for message, step in broken.items():
        endpoint.apply([step, *sinks])
        error = server.client.deploy(endpoint.name, wait=True).error
        assert (message in error, "4711" in error) == (True, False)
    stricter = {"uses": "validate", "with": {"rules": {"small": "n < 10"}}}
    endpoint.deploy([stricter, derive(charge="n * 3"), *sinks])
    assert [endpoint.post({"n": n})[0] for n in (1, 4711)] == [204, 422]
    assert server.read("tried.csv") == "n,charge\n4711,9422\n1,3\n"
    assert server.read("noted").split().count("4711") == 1
    assert not paths_in(server.folder, "**/work/sample*")
    (server.folder / "noted").unlink()


def test_a_changed_secret_or_table_needs_no_stop(server, endpoint):
    client, join = server.client, {"uses": "join", "from": ["listen", "read"], "with": {"keys": ["n"]}}
    server.write("prices.csv", "n,price\n1,old\n")
    first = endpoint.deploy([join, OUTPUT], before=[{"uses": "read", "with": {"path": "prices.csv"}}]).deployment
    server.write("prices.csv", "n,price\n1,new\n")
    assert client.deploy(endpoint.name, wait=True).run == first.run
    with endpoint.connection() as connection:
        assert endpoint.post({"n": "1"}, connection)[1]["price"] == "old"
        client.deploy(endpoint.name, wait=True, restart=True)
        assert endpoint.post({"n": "1"}, connection)[1]["price"] == "new"
    client.set_secret("token", "the next token")
    assert endpoint.state.outdated
    assert not client.deploy(endpoint.name, wait=True).outdated
    assert endpoint.post({"n": "1"})[0] == 401


def test_a_crash_loses_only_what_was_under_way(endpoint):
    endpoint.deploy([own("moody"), OUTPUT])
    with pytest.raises(ConnectionError):
        endpoint.post({"do": "die"})
    assert endpoint.post({"do": ""})[0] == 200
    assert eventually(lambda: endpoint.state.health == "healthy" and endpoint.state).steps[0].restarts == 1


def test_a_stop_answers_what_is_under_way(server, endpoint):
    endpoint.deploy([own("moody"), OUTPUT])
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(endpoint.post, {"do": "wait for the stop"})
        server.reached("wait for the stop")
        stopping = pool.submit(server.client.stop, endpoint.name)
        eventually(lambda: endpoint.state.health == "stopping")
        server.write("wait for the stop", "")
        assert (answer.result()[0], stopping.result().health) == (200, "down")


def test_tls_and_a_new_version(server, endpoint):
    certificate, key = authority(server.folder)
    secured = {"tls_cert": str(certificate), "tls_key": str(key)}
    endpoint.deploy([derive(version="1"), OUTPUT], **secured)
    context = ssl.create_default_context(cafile=certificate)
    with closing(HTTPSConnection("127.0.0.1", endpoint.port, context=context)) as connection:
        with calling(lambda n: endpoint.post({"n": n}, connection)) as answers:
            eventually(lambda: answers)
            endpoint.deploy([derive(version="2"), OUTPUT], **secured)
        assert {status for _, (status, _) in answers} == {200}
        assert endpoint.post({}, connection) == (200, {"version": 2})


def test_only_the_proxy_may_connect(endpoint):
    endpoint.deploy([OUTPUT], proxy="127.0.0.2")
    with pytest.raises(ConnectionError):
        endpoint.post({})
    endpoint.deploy([OUTPUT], proxy="127.0.0.2, 127.0.0.0/31")
    assert endpoint.post({}) == (200, {})


def test_it_outlives_the_server(own_server):
    own_server.write("plans.csv", "n,plan\n1,gold\n")
    join = {"uses": "join", "from": ["listen", "read"], "with": {"keys": ["n"]}}
    endpoint = Endpoint(own_server.up(), "lasting")
    endpoint.deploy([join, write(path="kept.csv")], before=[{"uses": "read", "with": {"path": "plans.csv"}}])
    assert endpoint.post({"n": "1"})[0] == 204
    own_server.down(signal.SIGKILL)
    own_server.up()
    eventually(lambda: endpoint.state.steps[0].health == "healthy")
    assert endpoint.post({"n": "2"})[0] == 204
    assert own_server.read("kept.csv") == "n,plan\n1,gold\n2,\n"
