import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from fronts import HttpsFront
from support import statuses

from towpath.data.interfaces.elasticsearch import ElasticsearchSettings
from towpath.data.kibana import DataView
from towpath.errors import Invalid

VIEWS = "/s/team/api/data_views/data_view"
CHANGEABLE = {"title", "name", "timeFieldName", "allowNoIndex", "fieldFormats", "sourceFilters"}


class Kibana(BaseHTTPRequestHandler):
    """The documented data view API of one space."""

    def answer(self):
        views, (_, known, id) = self.server.views, self.path.partition(VIEWS)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        if self.headers["Authorization"] != "ApiKey right":
            return 401, None
        if not known or (id and id[1:] not in views):
            return 404, None
        if self.command == "GET":
            return 200, views[id[1:]]
        view = body.pop("data_view")
        id = id[1:] or view.pop("id")
        taken = any(each["name"] == view["name"] for key, each in views.items() if key != id)
        if body or taken or view.keys() - CHANGEABLE or not self.headers["kbn-xsrf"]:
            return 400, None
        self.server.writes += 1
        views[id] = views.get(id, {}) | view
        return 200, views[id]

    def do_GET(self):
        status, view = self.answer()
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"data_view": view} if view else {"statusCode": status}).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def kibana(server):
    with HTTPServer(("127.0.0.1", 0), Kibana) as stand_in:
        stand_in.views, stand_in.writes, stand_in.url = {}, 0, f"http://127.0.0.1:{stand_in.server_port}/s/team"
        threading.Thread(target=stand_in.serve_forever, args=[0.01], daemon=True).start()
        server.client.set_secret("right", "right")
        server.apply(index(kibana_url=stand_in.url))
        yield stand_in
        stand_in.shutdown()


def index(**settings):
    place = {"interface": "elasticsearch", "url": "https://search.invalid", "index": "visits-*"}
    return {"kind": "resource", "name": "visits", "api_key": "${secrets.right}"} | place | settings


def workflow(name, settings=None, **keys):
    return {"name": name, "steps": [{"uses": "kibana", "inputs": ["visits"], "with": settings or {}} | keys]}


def run(server, name, settings=None, **options):
    server.apply(workflow(name, settings), client=server.as_role("designer"))
    return server.client.run(name, wait=True, **options)


def test_it_makes_one_data_view_and_lists_it(server, kibana):
    assert statuses(run(server, "shown", dry_run=True)) == {"kibana": "skipped"}
    assert (server.client.data_views(), kibana.views) == ([], {})
    assert [run(server, "shown").error for _ in range(2)] == [None, None]
    [(id, view)] = kibana.views.items()
    assert (view, kibana.writes) == ({"title": "visits-*", "name": "visits-* (Towpath)", "allowNoIndex": True}, 1)

    view["fieldFormats"] = {"by": "hand"}
    renamed = run(server, "shown", {"name": "Visits", "time_field": "at"})
    assert kibana.views == {id: view | {"name": "Visits", "timeFieldName": "at"}}

    kibana.views["theirs"] = {"name": "Taken"}
    assert "Another data view may have this `name`" in run(server, "shown", {"name": "Taken"}).error
    [listed] = server.as_role("viewer").data_views()
    assert (listed.workflow, listed.run, listed.name, listed.index) == ("shown", renamed.id, "Visits", "visits-*")
    assert listed.url == f"{kibana.url}/app/discover#/?_a=(index:'{id}')"
    server.client.delete("workflow", "shown")
    assert server.client.data_views() == []


def test_a_refusal_says_what_to_check(server, kibana):
    server.apply(index(kibana_url=kibana.url, api_key=None))
    assert "refused the resource's login" in run(server, "refused").error
    server.apply(index(kibana_url=kibana.url + "s"))
    assert "HTTP 404. Check `kibana_url`" in run(server, "refused").error


def test_the_certificate_is_verified(server, kibana, tmp_path):
    front = HttpsFront(None, tmp_path, "ApiKey right")
    front.meddle = lambda path, body, forward: (200, b"<html>")
    url = f"https://127.0.0.1:{front.server_port}"
    server.apply(index(kibana_url=url))
    assert "is not trusted" in run(server, "guarded").error
    server.apply(index(kibana_url=url, kibana_ca_file=str(front.certificate)))
    assert "does not answer as Kibana does" in run(server, "guarded").error
    front.close()


@pytest.mark.parametrize(
    ("settings", "keys", "message"),
    [
        ({}, {"inputs": None}, "'inputs' is required"),
        ({}, {"inputs": []}, "less than 1 item"),
        ({}, {"outputs": ["visits"]}, "`kibana` has no `outputs`"),
        ({}, {"with": {"kibana_url": "http://other.invalid"}}, "no setting 'kibana_url'"),
        ({}, {"inputs": ["visits", {"resource": "visits", "as": "again"}]}, "more than 1 item"),
        ({"kibana_url": None}, {}, "needs `kibana_url`"),
        ({"kibana_url": "javascript:alert(1)"}, {}, "does not match"),
        ({"kibana_url": "http://${run.id}"}, {}, "cannot be looked up"),
        ({"query": {"term": {"a": 1}}}, {}, "sets `query`"),
    ],
)
def test_what_apply_refuses(server, settings, keys, message):
    with pytest.raises(Invalid, match=message):
        server.apply(index(**{"kibana_url": "https://kibana.invalid"} | settings), workflow("wrong", **keys))


def test_each_space_has_an_id_of_its_own():
    def id_in(space):
        settings = {"url": "https://search.invalid", "index": "a", "kibana_url": f"https://kibana.invalid{space}"}
        return DataView(ElasticsearchSettings.model_validate(settings)).url.partition("#")[2]

    assert id_in("") == id_in("/s/default/") != id_in("/s/team")
