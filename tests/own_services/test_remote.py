"""Remote HTTP services, against a real local server."""

import json

import pytest
from harness import PASSWORD
from servers.http import WebServer
from support import step_of
from test_http import WebServerWithTls

from towpath.errors import Invalid, TowpathError

ROWS = "id,name\n007,private\n2,b\n3,c\n"


class Remote:
    def __init__(self, server, project):
        self.project, self.requests, self.answers = project, [], []
        self.url = f"{server.scheme}://127.0.0.1:{server.port}/score"
        server.scripts["score"] = self.answer
        project.client.set_secret("scoring", PASSWORD)

    def answer(self, request):
        self.requests.append(request)
        return self.answers.pop(0) if self.answers else (200, request.body)

    def define(self, keys=None, **http):
        http = {"url": self.url, "token": "${secrets.scoring}"} | http
        self.project.client.apply(
            self.project.define({"kind": "service", "name": "score", "http": http} | (keys or {}))
        )

    def sent(self):
        return [json.loads(request.body) for request in self.requests]


@pytest.fixture(scope="module")
def web_server():
    with WebServer() as server:
        yield server


@pytest.fixture
def remote(web_server, project):
    return Remote(web_server, project)


@pytest.mark.parametrize("http", [{}, {"rowwise": True, "batch_rows": 1}])
def test_untouched_values_come_back_as_they_went(remote, project, http):
    remote.define(**http)
    lines = '{"a":"007","b":1.10,"c":12345678901234567890123,"d":{"e":[1.0,null]}}\n{"a":"é\\n","b":2,"c":null}\n'
    assert project.transform([{"uses": "score"}], lines, input="in.jsonl", output="out.jsonl") == lines
    assert remote.requests[0].headers["Authorization"] == f"Bearer {PASSWORD}"


def test_batches_keep_their_origins_and_may_bring_new_columns(remote, project):
    remote.define({"params": {"level": {"type": "integer", "default": 2}, "model": {}}}, rowwise=True, batch_rows=2)
    remote.answers = [(200, b'[{"n": 1}, {"n": 2}]'), (200, b'{"rows": [{"n": "x", "more": true}]}')]
    steps = [{"uses": "score", "with": {"model": 7}}, {"uses": "cast", "with": {"columns": {"n": "integer"}}}]
    assert "4 of in.csv, column 'n'" in project.error(steps, ROWS)
    assert [(each["settings"], len(each["rows"])) for each in remote.sent()] == [
        ({"level": 2, "model": "7"}, size) for size in (2, 1)
    ]


def test_no_rows_need_no_request(remote, project):
    remote.define(rowwise=True)
    assert (project.transform([{"uses": "score"}], "id,name\n"), remote.requests) == ("id,name\n", [])


def test_a_busy_server_is_asked_again_under_the_same_key(remote, project):
    remote.define(rowwise=True, batch_rows=2, max_wait="10ms")
    remote.answers = [(429, b"", {"Retry-After": "0"}), (503,), (500,)]
    assert project.transform([{"uses": "score", "retries": 1, "retry_delay": "1ms"}], ROWS) == ROWS
    *first, last = (request.headers["Idempotency-Key"] for request in remote.requests)
    assert first == [first[0]] * 4
    assert last not in first


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ([(400, b"private")], "answered 400"),
        ([(401, PASSWORD.encode())], "Check the service's credentials"),
        ([(503,)] * 2, "answered 503"),
        ([(429, b"", {"Retry-After": "3600"})], "a wait of 3,600s"),
        ([(307, b"", {"Location": "/score/private"})], "redirect, which is never followed"),
        ([(200, b"private")], "must answer with JSON"),
        ([(200, b'{"private": 1}')], "must answer with JSON"),
        ([(200, b'["private", {}, {}]')], "Record 1 of what"),
        ([(200, b'[{"name": "private"}]')], "answered 3 rows with 1"),
    ],
)
def test_a_failure_quotes_nothing_of_the_answer(remote, project, answers, message):
    remote.define(rowwise=True, retries=1, max_wait="10ms")
    remote.answers = list(answers)
    run = project.attempt([{"uses": "score"}], ROWS)
    assert message in run.error
    assert len(remote.requests) == len(answers)
    assert not any(text in run.error + project.log(run) for text in ("private", PASSWORD))


def test_previews_and_dry_runs_send_nothing_unless_allowed(remote, project):
    remote.define()
    project.write("in.csv", ROWS)
    steps = [{"uses": "read", "with": {"path": "in.csv"}}, {"uses": "score"}]
    assert step_of(project.run(steps, dry_run=True), "score").status != "completed"
    with pytest.raises(TowpathError):
        project.client.preview(None, sources=project.define(steps))
    assert remote.requests == []
    remote.define(allow_dry_runs=True)
    assert project.client.preview(None, sources=project.define(steps)).total == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fixed": {"url": "http://127.0.0.1:1"}}, "no setting 'fixed'"),
        ({"url": "${secrets.scoring}"}, "A secret can only go"),
        ({"level": 9}, "maximum"),
    ],
)
def test_a_step_gives_declared_settings_only(remote, project, settings, message):
    remote.define({"settings": {"properties": {"url": {"type": "string"}, "level": {"maximum": 3}}}})
    with pytest.raises(Invalid, match=message):
        project.attempt([{"uses": "score", "with": settings}], ROWS)
    assert project.transform([{"uses": "score", "with": {"url": "elsewhere"}}], ROWS) == ROWS


@pytest.mark.parametrize(
    ("keys", "http", "message"),
    [
        ({}, {"url": "http://scores.example/"}, "unencrypted"),
        ({}, {"token_url": "http://scores.example/"}, "unencrypted"),
        ({}, {"url": "https://127.0.0.1/${params.x}"}, "cannot be looked up"),
        ({}, {"token": "written out"}, "A secret does not belong"),
        ({}, {"headers": {"authorization": "x"}}, "is a secret"),
        ({}, {"tokn": "x"}, "Did you mean 'token'"),
        ({}, {"batch_rows": 5}, "needs `rowwise"),
        ({"python": "steps.py:f"}, {}, "exactly one of"),
        ({"params": {"f": {"type": "file"}}}, {}, "plain values"),
        ({"settings": {"properties": {"k": {"type": "string", "format": "secret"}}}}, {}, "plain values"),
        ({"settings": {"type": "odd"}}, {}, "no usable JSON Schema"),
    ],
)
def test_a_mistake_in_the_definition_is_named(remote, keys, http, message):
    with pytest.raises(Invalid, match=message):
        remote.define(keys, **http)


def test_the_certificate_is_verified(project):
    with WebServerWithTls() as server:
        remote = Remote(server, project)
        remote.define()
        assert "not trusted" in project.error([{"uses": "score"}], ROWS)
        assert remote.requests == []
        remote.define(ca_file=str(server.certificate))
        assert project.transform([{"uses": "score"}], ROWS) == ROWS
