"""A secret and a personal value go through runs of many kinds, and are then searched for in all that a node keeps."""

import io
import re
import sqlite3
import threading
from base64 import b64encode
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import duckdb
import pytest
from deploying import TOKEN, Endpoint, derive, write
from serving import Server
from support import contents_in

from towpath.node.backups import archive
from towpath.node.operation import all_operations

SECRET, PERSON = "qzsecret-of-some-length", "qzperson"
KEY, PASSPHRASE = "${secrets.key}", "a passphrase for the backup"
FILES = {
    "people.csv": f"id,name\n1,{PERSON}\n2,{PERSON}\n",
    "inbox/people.csv": f"id,name\n1,{PERSON}\n",
    "inbox/ragged.csv": f"id,name\n1,a\n2,{PERSON},more\n",
    "quote.csv": f'id,name\n1,"{PERSON}\n',
    "title.csv": f"{PERSON}\nid,name\n1,a\n",
    "latin.csv": f"id,name\n1,{PERSON}".encode() + b"\xe9\n",
    "broken.json": f'[{{"name": {PERSON}}}]',
    "broken.jsonl": f'{{"name": "{PERSON}"\n',
    **{f"broken.{ending}": PERSON * 9 for ending in ("parquet", "arrow", "xlsx", "csv.gz", "csv.zst", "dat")},
    "ages.csv": "other,*\n",
}
CODE = """
def tell(rows: pl.DataFrame, *, key: Secret):
    print(key)
    raise StepError(f"It was refused with {key}.")
"""
NUMBERS = {"layout": "fixed", "records": {"one": {"fields": [{"name": "name", "width": 3, "type": "integer"}]}}}


def step(uses, **settings):
    return {"uses": uses, "with": settings}


def load(**keys):
    return step("load", loads=[{"database": "warehouse", "table": "loaded"} | keys])


READ = step("read", path="people.csv")
SUCCEEDING = [
    [READ, step("pseudonymise", columns=["name"], key=KEY), step("output")],
    [READ, step("cast", columns={"name": "integer"}) | {"on_error": "reject"}, write(path="clean.csv")],
    [READ, step("anonymise", quasi_identifiers=["name"], k=2), step("chart", type="table")],
    [READ, step("workflow", name="for_one", for_each="row", params={"who": "${item.name}"})],
    [
        step("collect", path="inbox/*.csv", settle="1ms", on_bad_file="set_aside"),
        step("deduplicate", keys=["name"], within="1d") | {"id": "once"},
        step("sessions", by=["name"], columns={"n": "count(*)"}, timeout="1h") | {"id": "open"},
    ],
]
FAILING = [
    *([step("read", path=name)] for name in FILES if not re.search("people|ages|dat", name)),
    [step("read", path="broken.dat"), step("decode", format=NUMBERS)],
    [READ, step("encode", format=NUMBERS), write(path="out.dat")],
    *(
        [READ, each]
        for each in (
            step("cast", columns={"name": "date"}),
            step("filter", where="name > 1"),
            step("validate", rules={"short": "length(name) < 3"}),
            step("format_dates", columns=["name"], output_format="yyyy"),
            step("extract", column="name", pattern="^%{INT:n}$"),
            step("aggregate", columns={"total": "sum(name)"}),
            step("restore", columns=["name"], key=KEY),
            step("anonymise", quasi_identifiers=["name"], k=2, hierarchies={"name": "ages.csv"}),
            step("chart", x="id", y=["name"]),
            step("sql", query="select cast(name as integer) from rows"),
            step("sql", query="select strptime(name, '%Y') from rows"),
            step("sql", query="select error(name) from rows"),
            step("sql", query="select regexp_matches('a', name || '(') from rows"),
            step("workflow", name="for_one", for_each="row", params={"who": "a", "number": "${item.name}"}),
            step("workflow", name="by_path", for_each="row", params={"who": "${item.name}"}),
            step("steps.py:tell", key=KEY),
            step("program"),
            step("remote"),
            *(write(resource=name) for name in ("duck", "lite", "api")),
        )
    ),
    [READ, READ | {"id": "other"}, step("join", keys=["name"], suffix="_2") | {"from": ["read", "other"]}],
    [step("read", resource="api")],
    [load(resource="people", checks=[{"unique": "name"}])],
    [load(sql="select cast(name as date) from known")],
]


class Echo(BaseHTTPRequestHandler):
    """Refuses each request, and quotes all of it."""

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = f"{self.path} {self.headers} {PERSON}".encode() + sent
        self.send_response(400, PERSON)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def echoing():
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as echo:
        threading.Thread(target=echo.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{echo.server_port}/rows"
        finally:
            echo.shutdown()


def set_up(server, url):
    for name, content in FILES.items():
        server.write(name, content)
    server.code(CODE)
    server.client.set_secret("key", SECRET)
    server.client.set_identity("node", server.url)
    for connect, file in ((duckdb.connect, "known.duckdb"), (sqlite3.connect, "known.db")):
        with closing(connect(server.folder / file)) as database:
            database.execute("CREATE TABLE known (id text, name text UNIQUE)")
            database.execute("INSERT INTO known VALUES ('0', ?)", [PERSON])
            database.commit()
    login = {"url": url, "token": KEY, "secret_query": {"key": KEY}}
    resources = {
        "people": {"interface": "file", "path": "people.csv"},
        "warehouse": {"interface": "duckdb", "path": "known.duckdb"},
        "duck": {"interface": "duckdb", "path": "known.duckdb", "table": "known"},
        "lite": {"interface": "sql", "path": "known.db", "table": "known"},
        "api": {"interface": "http", **login},
    }
    params, passing = {"who": {}, "number": {"type": "integer", "default": 1}}, [step("input"), step("output")]
    server.apply(
        *({"kind": "resource", "name": name} | own for name, own in resources.items()),
        {"kind": "service", "name": "remote", "http": login},
        {"kind": "service", "name": "program", "command": ["sh", "-c", "echo $KEY >&2; exit 1"], "env": {"KEY": KEY}},
        {"kind": "alert", "name": "all", "webhook": "${secrets.hook}"},
        {"name": "for_one", "params": params, "steps": passing},
        {"name": "by_path", "params": params, "steps": [step("read", path="${params.who}.csv")]},
        {"name": "hooked", "triggers": [{"webhook": "in"}], "steps": [step("input", types={"name": "integer"})]},
        {"kind": "offering", "name": "people", "resource": "people", "columns": "all", "output": {"name": "integer"}},
        {"kind": "contract", "name": "people", "provider": "node/people", "consumer": "node"},
        *({"name": f"case{number}", "steps": steps} for number, steps in enumerate(SUCCEEDING + FAILING)),
    )
    server.client.set_secret("hook", f"{url}/{SECRET}")


def drive(server):
    client = server.client
    for number, steps in enumerate(SUCCEEDING + FAILING):
        run = client.run(f"case{number}", wait=True)
        assert run.status == ("completed" if steps in SUCCEEDING else "failed"), (steps, run.error)
    client.correct_errors({"name": f"{PERSON} again"}, workflow="case1")
    assert client.search_errors(text=PERSON).total
    server.request("POST", "/hooks/in", json=[{"name": PERSON}])
    assert server.ended("hooked")[0].status == "failed"
    client.sign(client.terms("people"))
    assert client.consume("people", wait=True).status == "failed"
    live = Endpoint(server, "live").deploy([derive(n="name * 2"), step("output")])
    assert [live.post(body)[0] for body in ({"name": PERSON}, PERSON.encode(), {"name": 1})] == [422, 400, 200]
    client.stop("live")
    assert server.http.post("/login", json={"name": PERSON, "password": SECRET}).status_code == 401


def shown(server, role):
    """What each route for reading answers, of the node and of each run."""
    runs = server.client.runs(limit=1000)
    runs += [child for run in runs for child in server.client.runs(parent=run.id)]
    routes = [each.route[4:] for each in all_operations() if each.route.startswith("GET") and not each.streams]
    paths = [route for route in routes if "{" not in route] + [server.url + "/metrics"]
    of_runs = [route for route in routes if re.fullmatch(r"/runs/\{id\}[^{]*", route)]
    paths += [route.format(id=run.id) for run in runs for route in of_runs]
    answers = {f"{role}: {path}": server.request("GET", path, role).content for path in paths}
    return answers | {f"{role}: errors": server.request("POST", "/errors/search", role, json={}).content}


def holders(places, value):
    spellings = (value.encode(), b64encode(value.encode())[:-4], value.encode().hex().encode())
    return [name for name, content in places.items() if any(each in content for each in spellings)]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_secret_is_nowhere_and_a_cell_only_among_rows(tmp_path, log_format):
    with echoing() as url, closing(Server(tmp_path / "node", "--log-format", log_format)) as server:
        set_up(server.up(), url)
        drive(server)
        for_all, for_admins = shown(server, "viewer"), shown(server, "admin")
        server.client.backup(backup := io.BytesIO(), PASSPHRASE)
        archive.unpack(io.BytesIO(backup.getvalue()), PASSPHRASE, tmp_path / "backup")
        server.cli("export", "--to", tmp_path / "export")
        server.down()
        folders = (server.folder / ".towpath", tmp_path / "backup", tmp_path / "export")
        kept = {str(path): content for folder in folders for path, content in contents_in(folder).items()}
        kept["log"] = server.read("server.log").encode()

    for secret in (SECRET, TOKEN, PASSPHRASE, server.token("admin")):
        assert holders(kept | for_all | for_admins, secret) == []
    assert holders(for_all, PERSON) == []
    assert [name for name in holders(kept, PERSON) if "/spool/" not in name] == []
    # The search does find a value where rows belong.
    assert any("/backup/spool/" in name for name in holders(kept, PERSON))
    with_rows = {name.rpartition("/")[2] for name in holders(for_admins, PERSON)}
    assert with_rows == {"rejects", "charts", "dashboards"}
