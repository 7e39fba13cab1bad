"""What a caller of `listen` gets."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from deploying import AUTHORISED, OUTPUT, TOKEN, derive, http_request, read_answer, write
from ports import free_port
from servers.http import WebServer
from support import eventually, own, step_of

RATE = """
kind: workflow
name: rate
mode: realtime
steps:
  - uses: listen
    with: {port: PORT, token: "${secrets.token}"}
  - uses: derive
    with:
      columns: {charge: "seconds * 2"}
  - uses: output
"""


def test_from_apply_to_stop(server, endpoint):
    server.write("rate.yaml", RATE.replace("PORT", str(endpoint.port)))
    server.cli("apply", "rate.yaml")
    assert f"is healthy, at http://127.0.0.1:{endpoint.port}" in server.cli("deploy", "rate").stderr
    assert endpoint.post({"id": "007", "seconds": 30}) == (200, {"id": "007", "seconds": 30, "charge": 60})
    status, problem = endpoint.post({"seconds": "private"})
    assert (status, "column 'seconds'" in problem["detail"].lower()) == (422, True)
    assert endpoint.post({"seconds": 1}, headers={"Authorization": "Bearer guess"})[0] == 401
    eventually(lambda: server.client.deployments("rate")[0].traffic.requests == 3)
    [deployment] = server.as_role("viewer").deployments("rate")
    assert deployment.traffic.statuses == {200: 1, 401: 1, 422: 1}
    assert [(s.rows_in, s.rows_out, s.errors) for s in deployment.traffic.steps] == [(2, 2, 1), (2, 1, 1), (1, 1, 0)]
    assert "3 in all (200: 1, 401: 1, 422: 1)" in server.cli("traffic", "rate").stdout
    metrics = server.request("GET", server.url + "/metrics", "viewer").text
    assert 'towpath_requests_total{status="422",workflow="rate"} 1.0' in metrics
    assert 'towpath_deployment_healthy{workflow="rate"} 1.0' in metrics
    server.client.stop("rate")
    with pytest.raises(ConnectionRefusedError):
        endpoint.post({})
    run = server.client.status(deployment.run)
    assert (run.status, step_of(run, "derive").rows_out) == ("completed", 1)
    assert "column 'seconds'" in server.log(run).lower()
    assert "private" not in server.log(run) + problem["detail"]


def test_neighbours_change_no_answer(endpoint):
    endpoint.deploy([derive(charge="seconds * 2"), OUTPUT])
    bodies = [
        b'{"seconds":1}',
        b'{"seconds":1.10,"id":12345678901234567890,"deep":{"a":[1.0,null]}}',
        b'{"id":"007","seconds":"3"}',
        b'{"seconds":null,"ok":true}',
        b'{"SECONDS":4,"\\u00e9":"\\n"}',
        b'{"seconds":"many"}',
        b'{"minutes":1}',
        *(b"[1]", b"{", b"", b'{"seconds":1,"seconds":2}', b'{"seconds":1,"a":"\xff"}', b'{"a":"\\ud800"}'),
        b'{"seconds":1,"__towpath_origin":0}',
        b'{"seconds":2}',
    ]
    answers = endpoint.post_together(bodies)
    assert answers == [endpoint.post_together([body])[0] for body in bodies]
    assert [status for status, _ in answers] == [200] * 5 + [422] * 2 + [400] * 7 + [200]
    assert answers[1][1] == '{"seconds":1.10,"id":12345678901234567890,"deep":{"a":[1.0,null]},"charge":2.2}'


def test_filtered_routed_and_looked_up(server, endpoint):
    server.write("tariffs.csv", "plan,price\ngold,1\nbasic,3\n")
    steps = [
        {"uses": "filter", "with": {"where": "n > 0"}},
        {
            "uses": "route",
            "with": {"routes": {"call": "n < 10", "sms": "n < 20", "spam": "n < 30"}, "discard": ["spam"]},
        },
        {"uses": "join", "from": ["route.call", "read"], "with": {"keys": ["plan"]}},
        derive(free="true") | {"from": "route.sms"},
        {"uses": "union", "from": ["join", "derive"], "with": {"allow_missing_columns": True}},
        OUTPUT,
    ]
    endpoint.deploy(steps, before=[{"uses": "read", "with": {"path": "tariffs.csv"}}])
    answers = endpoint.post_together([{"n": n, "plan": "basic"} for n in (0, 1, 11, 21, 31, 2)])
    assert answers[:4] == [
        (204, ""),
        (200, '{"n":1,"plan":"basic","price":"3"}'),
        (200, '{"n":11,"plan":"basic","free":true}'),
        (204, ""),
    ]
    assert [status for status, _ in answers[4:]] == [422, 200]
    assert "port 'other'" in answers[4][1]
    assert "Rows without a match" not in endpoint.log


@pytest.mark.parametrize("function", ["shuffle", "backwards"])
def test_own_rows_stay_own(endpoint, function):
    """So many that they cannot each have a thread."""
    endpoint.deploy([own(function), OUTPUT])
    answers = endpoint.post_together([{"n": n} for n in range(150)])
    expected = [(200, f'{{"n":{n}}}') for n in range(150)]
    if function == "shuffle":
        expected = [(200, f'{{"mine":{n}}}') if n % 10 else (204, "") for n in range(150)]
        expected[7] = 200, '[{"mine":7},{"mine":7}]'
    assert answers == expected


def test_a_failure_stays_alone_and_writes_nothing(server, endpoint):
    endpoint.deploy([write(path="alone.jsonl"), own("moody"), OUTPUT])
    bodies = [{"id": f"cell-{n}", "do": "raise" if n == 77 else ""} for n in range(200)]
    answers = endpoint.post_together(bodies)
    assert [n for n, (status, _) in enumerate(answers) if status != 200] == [77]
    assert answers[77] == (500, '{"status":500,"detail":"Step \'moody\' failed. The deployment\'s log says why."}')
    written = sorted(server.read("alone.jsonl").splitlines())
    assert written == sorted(text for status, text in answers if status == 200)
    assert "ValueError in steps.py" in eventually(lambda: endpoint.log if "ValueError" in endpoint.log else "")
    assert "cell-77" not in "".join(line.text for line in server.as_role("viewer").logs(endpoint.deployment.run))


def test_slow_requests_hold_up_no_others_and_overload_is_refused(server, endpoint):
    endpoint.deploy([own("moody"), OUTPUT], max_pending=3)
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(endpoint.post, {"do": "wait0"})]
        server.reached("wait0")
        assert endpoint.post({"do": "nothing"})[0] == 200
        for gate in ("wait1", "wait2"):
            slow.append(pool.submit(endpoint.post, {"do": gate}))
            server.reached(gate)
        assert endpoint.post({"do": "nothing"})[0] == 503
        for gate in ("wait0", "wait1", "wait2"):
            server.write(gate, "")
        assert [each.result()[0] for each in slow] == [200] * 3


def status_of(endpoint, *pieces):
    with endpoint.raw() as (client, answers):
        for piece in pieces:
            client.sendall(piece)
        return read_answer(answers)[0]


def test_limits_and_manners_of_http(endpoint):
    endpoint.deploy([own("moody"), OUTPUT], max_bytes=100)
    body, answer = b'{"do":""}', partial(status_of, endpoint)
    chunked = http_request(b"").replace(b"Content-Length: 0", b"Transfer-Encoding: chunked")
    assert answer(chunked, b'4\r\n{"do\r\n5\r\n":""}\r\n0\r\n\r\n') == 200
    assert answer(chunked, b"65\r\n" + b" " * 101 + b"\r\n") == 413
    assert answer(http_request(b" " * 500_000)) == 413
    assert answer(http_request(body, "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c")) == 200
    assert answer(http_request(body, "Expect: 100-continue")[: -len(body)]) == 100
    assert answer(http_request(body).replace(b"Bearer", b"bearer")) == 200
    assert answer(http_request(body).replace(TOKEN.encode(), TOKEN.encode()[:-1])) == 401
    assert answer(http_request(body).replace(b"POST /", b"POST /other")) == 404
    assert answer(http_request(body).replace(b"POST", b"PUT")) == 405
    assert answer(b"GET /healthz HTTP/1.1\r\n\r\n") == 204
    assert answer(b"hello\r\n") == 400
    assert answer(b"POST / HTTP/1.1\r\nLong: ", b"x" * 2_000_000) == 431
    with endpoint.raw() as (client, answers):
        client.sendall(http_request(body, "Connection: close"))
        assert answers.read().endswith(b"connection: close\r\ncontent-length: 9\r\n\r\n" + body)


def test_time_limits_of_http(endpoint):
    """On their own, since on a busy machine any request may miss limits as short as these."""
    endpoint.deploy([own("moody"), OUTPUT], send_within="300ms", answer_within="1s")
    request = http_request(b'{"do":""}')
    assert status_of(endpoint, request[:-1]) == 408
    assert status_of(endpoint, http_request(b'{"do":"wait for ever"}')) == 503
    eventually(lambda: endpoint.state.health == "unhealthy")
    eventually(lambda: status_of(endpoint, request) == 200 and endpoint.state.health == "healthy")


def test_lines_over_tcp(endpoint):
    endpoint.deploy([{"uses": "filter", "with": {"where": "n <> 1"}}, OUTPUT], protocol="tcp", max_bytes=100)

    def exchange(text):
        with endpoint.raw() as (client, answers):
            client.sendall(text.encode())
            client.shutdown(socket.SHUT_WR)
            return [json.loads(line) for line in answers]

    many = "".join(f'{{"n":{n}}}\r\n' for n in range(3000))
    answers = exchange(f'Bearer {TOKEN}\n{many}\nnonsense\n{{"n":5}}')
    assert answers[:3000] == [None if n == 1 else {"n": n} for n in range(3000)]
    assert answers[3000:] == [{"error": {"status": 400, "detail": "It is not valid JSON."}}, {"n": 5}]
    assert [each["error"]["status"] for each in exchange('{"n":2}\n{"n":3}\n')] == [401]
    assert [each["error"]["status"] for each in exchange(f"Bearer {TOKEN}\n{' ' * 101}\n{many}")] == [413]


def test_a_remote_service_and_an_http_sink(endpoint):
    with WebServer() as web:
        taken = []

        def score(request):
            rows = json.loads(request.body)["rows"]
            if any(row["n"] == 13 for row in rows):
                return (400,)
            return 200, json.dumps([row | ({"odd": 1.5} if row["n"] % 2 else {}) for row in rows]).encode()

        web.scripts |= {"score": score, "sink": lambda request: taken.append(request) or (204,)}
        url = f"http://127.0.0.1:{web.port}"
        service = {"kind": "service", "name": "score", "http": {"url": f"{url}/score", "rowwise": True}}
        sink = {"kind": "resource", "name": "hook", "interface": "http", "url": f"{url}/sink", "method": "POST"}
        endpoint.deploy([{"uses": "score"}, write(resource="hook"), OUTPUT], service, sink)
        answers = endpoint.post_together([{"n": n} for n in (1, 2, 13, 2)])
        assert [text for _, text in answers if "detail" not in text] == ['{"n":1,"odd":1.5}', '{"n":2}', '{"n":2}']
        assert (answers[2][0], "127.0.0.1" in answers[2][1]) == (500, False)
        assert sorted(row["n"] for each in taken for row in json.loads(each.body)) == [1, 2, 2]
        assert len({each.headers["Idempotency-Key"] for each in taken}) == len(taken)


def test_a_port_has_one_workflow(server, endpoint):
    endpoint.deploy([OUTPUT])
    with socket.create_server(("127.0.0.1", other := free_port())):
        for port, message in ((endpoint.port, "listens on port"), (other, "Address already in use")):
            listen = {"uses": "listen", "with": {"port": port, "token": "${secrets.token}"}}
            server.apply({"name": "rival", "mode": "realtime", "steps": [listen]})
            assert message in server.client.deploy("rival", wait=True).error
    assert endpoint.post({"a": 1}, headers=AUTHORISED) == (200, {"a": 1})
