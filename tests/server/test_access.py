import io
import json
import re
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from serving import Server
from support import contents_in, own

from towpath.client import Client
from towpath.errors import Forbidden, Unauthenticated
from towpath.node.operation import all_operations
from towpath.views.access import Role
from towpath.views.runs import FilePlace

PASSWORD = "a password that is long enough"
# Written out, so that a change to an operation's role has to be made twice.
LEAST_ROLE = {
    "operator": [
        r"POST /(workflows/.*(?<!/airflow)|runs/.*/(cancel|retry)|uploads|events/.*|hooks/.*|contracts/.*/transfers)",
        r"GET /pull/.*|POST /(errors/replay|transfers/.*)|(PUT|DELETE) /workers/.*",
        r"DELETE /workflows/.*/deployment",
    ],
    "designer": [
        r"POST /errors/(correct|discard)|GET /errors/.*/file",
        r"GET /(runs/.*/charts|dashboards|service-catalogue/.*/export)|POST /tests",
        r"POST /(runs|runs/.*/(approve|decline)|apply|previews|drafts/tidy|definitions/.*/rollback|resources/.*)",
        r"(PUT|DELETE) /(definitions|drafts|runs)/.*|(PUT|POST) /instances/.*",
        r"GET /(secrets|.*/(rejects|sample|outputs/.*)|transfers/.*/file)",
    ],
    "admin": [
        r"POST /service-catalogue/imports",
        r"\w+ /(users.*|sign-on/.*|tokens.*|audit|alerts/.*|secrets/.*|releases.*)",
        r"\w+ /(backups.*|holds.*|key.*|doctor)",
        r"PUT /identity|DELETE /contracts/.*",
        r"POST /(offerings/.*|contracts/.*/(sign|revoke|pull-addresses))",
    ],
}


@pytest.mark.parametrize("route", sorted(each.route for each in all_operations()))
def test_every_route_against_every_role(server, route):
    method, path = re.sub(r"\{\w+\}", "absent", route).split()
    least = next((role for role, routes in LEAST_ROLE.items() if re.fullmatch("|".join(routes), route)), "viewer")
    assert server.http.request(method, path).status_code == 401
    refused = [role for role in Role if server.request(method, path, role).status_code in (401, 403)]
    assert refused == list(Role)[: list(Role).index(least)]


@pytest.mark.parametrize("path", ["/metrics", "/openapi.json", "/api/v1/runs/healthz", "/healthz/x", "/docs"])
def test_only_exact_paths_are_open(server, path):
    assert server.http.get(server.url + path).status_code == 401


def test_host_and_origin_are_checked(server):
    assert server.request("GET", "/me", headers={"Host": "rebound.example"}).status_code == 403
    assert server.request("POST", "/logout", headers={"Origin": "http://other.example"}).status_code == 403
    assert server.request("POST", "/logout", headers={"Origin": server.url}).status_code == 204


def test_the_first_link_works_once(server):
    code = re.search(r"/login#(\S+)", server.read("server.log"))[1]
    with httpx2.Client(base_url=server.url) as browser:
        assert "<title>Towpath" in browser.get("/login").text
        assert browser.get("/api/v1/me", headers={"Authorization": f"Bearer {code}"}).status_code == 401
        answer = browser.post("/api/v1/login", json={"code": code, "password": PASSWORD})
        assert {"httponly", "samesite=strict"} <= set(answer.headers["Set-Cookie"].lower().split("; "))
        assert browser.get("/api/v1/me").json() == {"name": "admin", "role": "admin"}
        assert browser.post("/api/v1/login", json={"code": code, "password": PASSWORD}).status_code == 401
        browser.post("/api/v1/logout")
        assert browser.get("/api/v1/me").status_code == 401


def log_in(server, name, password):
    return httpx2.post(server.url + "/api/v1/login", json={"name": name, "password": password})


def test_a_user_s_role_and_removal_hold_at_once(server):
    server.client.create_user("steward", Role.VIEWER, PASSWORD)
    session = Client(server.url, log_in(server, "steward", PASSWORD).json()["token"])
    server.client.set_role("steward", Role.DESIGNER)
    assert session.whoami().role == "designer"
    server.client.delete_user("steward")
    with pytest.raises(Unauthenticated):
        session.whoami()
    assert [each.action for each in server.client.audit(subject="user/steward")] == ["delete", "update", "create"]


def test_guessing_is_throttled(server):
    server.client.create_user("guessed", Role.VIEWER, PASSWORD)
    assert [log_in(server, "guessed", "wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    assert "Retry-After" in log_in(server, "guessed", PASSWORD).headers


def test_tokens_expire_and_are_revoked(server):
    brief, revoked = (
        server.client.create_token("brief", Role.VIEWER, "1ms"),
        server.client.create_token("gone", Role.VIEWER),
    )
    assert Client(server.url, revoked).whoami().name == "gone"
    server.client.revoke_token("gone")
    time.sleep(0.002)
    for token in (brief, revoked):
        with pytest.raises(Unauthenticated):
            Client(server.url, token).whoami()


@pytest.mark.parametrize(
    "document",
    [
        {"name": "code", "steps": [own("note")]},
        {"kind": "service", "name": "code", "python": "steps.py:note"},
        {"kind": "resource", "name": "any", "interface": "file", "path": "/etc/passwd"},
        {"kind": "alert", "name": "out", "webhook": "http://127.0.0.1:1"},
    ],
)
def test_a_designer_cannot_bring_code_resources_or_hosts(server, document):
    with pytest.raises(Forbidden):
        server.apply(document, client=server.as_role("designer"))


def test_a_designer_cannot_restore_or_edit_code(server):
    server.apply({"name": "was_code", "steps": [own("note")]})
    designer, plain = server.as_role("designer"), {"name": "was_code", "steps": [{"uses": "input"}]}
    with pytest.raises(Forbidden):
        server.apply(plain, client=designer)
    server.apply(plain)
    with pytest.raises(Forbidden):
        designer.rollback("workflow", "was_code", 1)


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        ("OUTSIDE", "out.csv", "outside the data root"),
        ("${params.file}", "out.csv", "outside the data root"),
        ("link.csv", "out.csv", "outside the data root"),
        ("li*.csv", "out.csv", "outside the data root"),
        (".towpath/store.db", "out.csv", "Towpath's home"),
        (".env", "out.csv", "is hidden"),
        ("in.csv", "../out.csv", "outside the data root"),
        ("in.csv", "numpy.py", "not named as a data file"),
    ],
)
def test_a_designer_stays_in_the_data_root(server, tmp_path, source, target, message):
    (outside := tmp_path / "outside.csv").write_text("a\n1\n")
    server.write("in.csv", "a\n1\n")
    (server.folder / "link.csv").unlink(missing_ok=True)
    (server.folder / "link.csv").symlink_to(outside)
    places = zip(("read", "write"), (source.replace("OUTSIDE", str(outside)), target), strict=True)
    steps = [{"uses": uses, "with": {"path": path, "format": "csv"}} for uses, path in places]
    params = {"file": {"type": "file", "default": str(outside)}}
    server.apply({"name": "confined", "params": params, "steps": steps}, client=server.as_role("designer"))
    assert message in server.client.run("confined", wait=True).error


def test_an_operator_chooses_no_file_of_the_node(server):
    steps = [{"uses": "input", "with": {"path": "${params.name}"}}]
    server.apply({"name": "chosen", "params": {"name": {}}, "steps": steps})
    operator, path = server.as_role("operator"), str(server.write("in.csv", "a\n1\n"))
    assert "out of its folder" in operator.run("chosen", {"name": path}, wait=True).error
    with pytest.raises(Forbidden):
        operator.run("chosen", {"name": "x"}, inputs={"": FilePlace(path=path)})


def test_a_resource_may_narrow_who_uses_it(server):
    server.write("in.csv", "a\n1\n")
    resource = {"kind": "resource", "name": "narrow", "interface": "file", "path": "in.csv"}
    server.apply(resource | {"allow": ["someone"]})
    with pytest.raises(Forbidden, match="allow"):
        server.as_role("designer").preview("narrow")
    server.apply(resource | {"allow": ["designer"]})
    assert server.as_role("designer").preview("narrow").rows == [["1"]]
    assert server.client.audit(action="preview")[0].actor == "designer"


def test_a_viewer_sees_no_cell_and_nobody_a_secret(server):
    server.client.set_secret("planted", "PLANTED-SECRET")
    server.code("def show(rows, *, key: Secret):\n  print(key, rows.row(0))\n  raise KeyError(rows.item())", "show.py")
    steps = [{"uses": "input"}, {"uses": "show.py:show", "with": {"key": "${secrets.planted}"}}]
    server.apply({"name": "shows", "steps": steps})
    run = server.client.run(
        "shows", inputs={"": server.client.upload("a.csv", io.BytesIO(b"a\nPLANTED-CELL"))}, wait=True
    )
    paths = ["/runs", f"/runs/{run.id}/logs", f"/runs/{run.id}/events", "/export", server.url + "/metrics"]
    assert "PLANTED" not in "".join(server.request("GET", path, "viewer").text for path in paths) + server.read(
        "server.log"
    )
    assert "*** ('PLANTED-CELL',)" in server.log(run)
    assert "PLANTED" not in server.request("GET", "/audit").text + server.request("GET", "/secrets").text
    stored = b"".join(contents_in(server.folder / ".towpath").values())
    assert b"shows" in stored
    assert b"PLANTED-SECRET" not in stored
    assert server.token("viewer").encode() not in stored


def test_it_refuses_to_start_unsafely(own_server):
    assert "--tls-cert" in own_server.cli("serve", "--host", "0.0.0.0", status=2).stderr
    own_server.cli("secret", "set", "a", stdin="value")
    own_server.up()
    assert "Another server" in own_server.cli("serve", "--port", "0", status=1).stderr
    own_server.down()
    own_server.write(".towpath/keys/node.key", b"x" * 32)
    assert "Put the original file back" in own_server.cli("serve", "--port", "0", status=1).stderr


def test_tls(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=node.example")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    (tmp_path / "cert.pem").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    with closing(Server(tmp_path, "--tls-cert", "cert.pem", "--tls-key", "key.pem")) as server:
        assert server.up().url.startswith("https://")
        assert json.loads(server.cli("runs", "--json").stdout) == []
        remote = {"TOWPATH_URL": server.url, "TOWPATH_TOKEN": "any"}
        assert "CERTIFICATE_VERIFY_FAILED" in server.cli("runs", status=1, env=remote).stderr


def test_narrowed_rows_reach_no_other_designer(server):
    def secret_rows():
        return {"uses": "read", "with": {"resource": "patients"}}

    server.write("in.csv", "a\n1\n")
    designer, relay = server.as_role("designer"), [{"uses": "input"}, {"uses": "output"}]
    server.apply(
        {"kind": "resource", "name": "patients", "interface": "file", "path": "in.csv", "allow": []},
        {"name": "private", "triggers": [{"webhook": "private"}], "steps": [secret_rows(), {"uses": "output"}]},
    )
    server.apply(
        {"name": "follower", "triggers": [{"after": "private"}], "steps": relay},
        {"name": "helper", "steps": relay},
        client=designer,
    )
    run = server.client.run("private", wait=True)
    assert "does not list designer" in server.ended("follower")[0].error
    calls = {"name": "calls", "steps": [secret_rows(), {"uses": "workflow", "with": {"name": "helper"}}]}
    server.apply(calls, {"name": "helper", "description": "The admin's", "steps": relay})
    server.apply({"name": "helper", "steps": relay}, client=designer)
    with pytest.raises(Forbidden, match="does not list designer"):
        server.client.run("calls")
    assert server.request("POST", "/hooks/private", "operator").status_code == 403
    server.client.delete("resource", "patients", force=True)
    with pytest.raises(Forbidden):
        designer.download(run.id, "output", io.BytesIO())


def test_a_retry_hands_an_admin_s_files_to_no_designer(server, tmp_path):
    server.apply({"name": "borrowed", "steps": [{"uses": "input"}]})
    failed = server.client.run("borrowed", inputs={"": FilePlace(path=str(tmp_path / "absent.csv"))}, wait=True)
    with pytest.raises(Forbidden):
        server.as_role("designer").retry(failed.id, server.define({"name": "borrowed", "steps": [{"uses": "input"}]}))


def test_revoking_a_token_ends_its_stream(server):
    server.apply({"name": "watched", "steps": [own("gate", settings={"name": "watched"})]})
    updates = Client(server.url, server.client.create_token("watcher", Role.VIEWER)).follow(
        server.client.run("watched").id
    )
    next(updates)
    server.client.revoke_token("watcher")
    server.write("watched", "")
    assert all(update.run.status != "completed" for update in updates)


def test_a_secret_in_use_is_not_deleted(server):
    server.client.set_secret("needed", "value")
    server.apply({"kind": "alert", "name": "needs", "on": "late", "webhook": "${secrets.needed}"})
    assert "alert needs" in server.request("DELETE", "/secrets/needed").json()["detail"]


def test_the_last_admin_stays(own_server):
    server = own_server.up()
    server.client.create_user("first", Role.ADMIN, "a password of some length")
    server.client.create_user("invited", Role.ADMIN)
    assert server.request("DELETE", "/users/first").status_code == 409
    assert server.request("PUT", "/users/first/role", json={"role": "viewer"}).status_code == 409
    assert server.request("PUT", "/users/first/role", json={"role": "admin"}).status_code == 200
    server.client.create_user("second", Role.ADMIN, "a password of some length")
    assert server.request("DELETE", "/users/first").status_code == 204
