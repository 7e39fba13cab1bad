"""Single sign-on against a stand-in. tests/web/test_sign_on_pages.py has a real provider."""

import json
import re
import signal
import socket
import time
from base64 import urlsafe_b64encode
from contextlib import closing
from itertools import count
from urllib.parse import unquote, urljoin

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joserfc import jwk, jwt
from serving import Server
from sign_on_stand_in import StandIn, new_key
from support import ROOT, eventually

from towpath.access.sign_on import attempt, id_token
from towpath.access.sign_on.claims import claim_at
from towpath.api.sign_on import own_page
from towpath.client import Client
from towpath.errors import Conflict, Forbidden, Invalid, TowpathError, Unauthenticated
from towpath.views.access import Role

ROLES = {"viewer": "staff", "designer": ["data"], "admin": ["root"]}
STEWARD = {"sub": "1", "email": "steward@example.org", "email_verified": True, "groups": ["staff"]}
NUMBERS = count()


@pytest.fixture(scope="module")
def stand_in():
    with StandIn() as provider:
        yield provider
        provider.shutdown()


class Door:
    """A provider of the test's own, and a browser's way through it."""

    def __init__(self, server, stand_in):
        self.server, self.stand_in, self.name = server, stand_in, f"corp{next(NUMBERS)}"
        self.user, self.issuer = f"{self.name}:steward@example.org", f"{stand_in.url}/{self.name}"
        self.browser = httpx2.Client(base_url=server.url)
        self.define()

    def define(self, client=None, **changes):
        document = {"kind": "sign_on", "name": self.name, "issuer": self.issuer, "client_id": "towpath", "roles": ROLES}
        self.server.apply(document | changes, client=client)

    def begin(self, claims=None, page="/", **options):
        answer = self.browser.get(f"/sign-on/{self.name}", params={"next": page})
        return self.stand_in.authorize(answer.headers["Location"], STEWARD | (claims or {}), **options)

    def finish(self, callback):
        self.answer = answer = self.browser.get(callback)
        if "towpath_session" not in answer.cookies:
            raise Unauthenticated(unquote(answer.cookies["towpath_refusal"]))
        return Client(self.server.url, answer.cookies["towpath_session"])

    def log_in(self, claims=None, **options):
        return self.finish(self.begin(claims, **options))


@pytest.fixture
def door(server, stand_in):
    door = Door(server, stand_in)
    with closing(door.browser):
        yield door


def is_logged_in(session):
    try:
        return bool(session.whoami())
    except Unauthenticated:
        return False


def test_the_role_follows_the_groups_and_the_audit_trail_tells(server, door):
    first = door.log_in({"groups": ["staff", "root", "other"]})
    assert (first.whoami().name, first.whoami().role) == (door.user, "admin")
    door.log_in({"groups": "data"})
    assert first.whoami().role == "designer"
    with pytest.raises(Unauthenticated, match="no group that has a role"):
        door.log_in({"groups": ["Staff"]})
    assert not is_logged_in(first)
    door.log_in()
    assert not is_logged_in(first)
    changes = [
        (each.action, each.detail.partition(",")[0]) for each in server.client.audit(subject=f"user/{door.user}")
    ]
    assert changes[::-1] == [("create", "admin"), ("update", "designer"), ("delete", "no role"), ("create", "viewer")]
    assert [each.action for each in server.client.audit(actor=door.user)] == ["login", "failed-login", "login", "login"]


def test_a_name_stays_with_its_first_account(server, door):
    server.client.create_user("steward@example.org", Role.DESIGNER)
    assert door.log_in().whoami().role == "viewer"
    assert door.log_in({"email": "renamed@example.org"}).whoami().name == door.user
    server.client.delete_user(door.user)
    with pytest.raises(Unauthenticated, match="belongs to another account"):
        door.log_in({"sub": "2", "email": "STEWARD@example.org"})
    door.define(issuer=f"{door.issuer}-moved")
    with pytest.raises(Unauthenticated, match="belongs to another account"):
        door.log_in()
    server.cli("sign-on", "release", door.user)
    assert door.log_in().whoami().name == door.user


def test_an_allow_list_takes_the_full_name(server, door):
    server.write("in.csv", "a\n1\n")
    resource = f"{{kind: resource, name: narrow, interface: file, path: in.csv, allow: [{door.user}, b@example.org]}}"
    server.client.apply(server.define(resource))
    reader = {"name": "reader", "steps": [{"uses": "read", "with": {"resource": "narrow"}}, {"uses": "output"}]}
    with pytest.raises(Forbidden, match="allow"):
        server.apply(reader, client=door.log_in({"sub": "2", "email": "b@example.org", "groups": ["data"]}))
    server.apply(reader, client=door.log_in({"groups": ["data"]}))
    assert server.client.history("workflow", "reader")[0].author == door.user


def test_nothing_outlasts_the_account_at_the_provider(server, door):
    admin = door.log_in({"groups": ["root"]})
    for make in (
        lambda: admin.create_token("mine", Role.ADMIN),
        lambda: admin.create_user("mine", Role.ADMIN),
        lambda: admin.new_link("admin"),
        lambda: admin.set_role("admin", Role.ADMIN),
    ):
        with pytest.raises(Forbidden, match="needs a local admin"):
            make()
    for change in (server.client.new_link, lambda name: server.client.set_role(name, Role.VIEWER)):
        with pytest.raises(Conflict, match="logs in through"):
            change(door.user)
    password = {"current": "", "password": "a long enough password"}
    assert door.browser.put("/api/v1/me/password", json=password).status_code == 409
    assert door.browser.post("/api/v1/login", json={"name": door.user, "password": ""}).status_code == 401
    with pytest.raises(Conflict, match="last admin"):
        admin.delete_user("admin")
    door.define(session="100ms")
    token = re.search(r"towpath_session=([\w-]+)", door.browser.get(door.begin()).headers["Set-Cookie"])[1]
    eventually(lambda: not is_logged_in(Client(server.url, token)))


def test_changing_or_deleting_the_provider_ends_its_sessions(server, door):
    session = door.log_in({"groups": ["data"]})
    with pytest.raises(Forbidden, match="admin"):
        door.define(client=session, label="Mine")
    door.define(label="Example")
    assert is_logged_in(session)
    under_way = door.begin()
    door.define(roles={"viewer": "staff"})
    assert not is_logged_in(session)
    with pytest.raises(Unauthenticated, match="just changed"):
        door.finish(under_way)
    session = door.log_in()
    server.client.delete("sign_on", door.name)
    assert door.name not in {each["name"] for each in server.http.get("/login/providers").json()}
    server.client.rollback("sign_on", door.name, 1)
    assert not is_logged_in(session)


def test_an_encrypted_provider_lets_people_in(server, door):
    server.client.encrypt("sign_on", door.name, "the provider's password")
    assert door.name in [each["name"] for each in server.http.get("/login/providers").json()]
    assert is_logged_in(door.log_in())


def test_one_account_is_one_user_through_any_provider_of_its_issuer(server, door, stand_in):
    generous, first = Door(server, stand_in), door.log_in()
    generous.define(issuer=door.issuer, roles={"admin": "staff"})
    assert generous.log_in().whoami().name == door.user
    assert not is_logged_in(first)


def test_claims_are_found_where_providers_put_them(door):
    door.define(groups_claim="resource_access.my.app.roles", name_claim="preferred_username")
    nested = {"resource_access": {"my.app": {"roles": ["data"]}}}
    who = door.log_in(userinfo=nested | {"preferred_username": "Steward"}).whoami()
    assert (who.name, who.role) == (f"{door.name}:steward", "designer")
    with pytest.raises(Unauthenticated, match="somebody else"):
        door.log_in(userinfo=nested | {"sub": "2"})
    assert claim_at({"https://example.org/groups": ["a"]}, "https://example.org/groups") == ["a"]


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"nonce": "another"}, "another login"),
        ({"email_verified": False}, "no verified email"),
        ({"email": "\u212aim@example.org"}, "is no name here"),
        ({"groups": None}, "no claim 'groups'"),
        ({"groups": None, "_claim_names": {"groups": "src1"}}, "more groups than"),
    ],
)
def test_who_is_refused_is_told_why(server, door, claims, reason):
    with pytest.raises(Unauthenticated, match=reason):
        door.log_in(claims, userinfo={"email_verified": True})
    assert [each for each in server.client.users() if each.provider == door.name] == []
    assert reason in server.client.audit(action="failed-login", subject=f"sign_on/{door.name}")[0].detail


def test_a_new_key_works_at_once_and_the_old_one_no_longer(door, stand_in):
    door.log_in()
    signed_with_the_old = door.begin()
    stand_in.key = new_key()
    assert is_logged_in(door.log_in())
    with pytest.raises(Unauthenticated, match="not signed by any key"):
        door.finish(signed_with_the_old)


def test_a_login_ends_only_where_it_began_and_only_once(server, door, stand_in):
    other, callback = Door(server, stand_in), door.begin(page="/runs?a=%2F")
    with pytest.raises(Unauthenticated, match="not begun in this browser"):
        other.finish(callback)
    other.browser.cookies = kept = httpx2.Cookies(door.browser.cookies)
    with pytest.raises(Unauthenticated, match="not from the provider"):
        other.finish(callback.replace(f"/{door.name}/", f"/{other.name}/"))
    with pytest.raises(Unauthenticated, match="not from the provider"):
        door.finish(f"{door.begin()}&iss={other.issuer}")
    with pytest.raises(Unauthenticated, match="You cancelled"):
        door.finish(f"{door.begin()}&error=access_denied")
    door.finish(callback)
    assert door.answer.headers["Location"] == f"{server.url}/runs?a=%2F"
    other.browser.cookies = kept
    with pytest.raises(Unauthenticated, match="used already"):
        other.finish(callback)
    for _ in range(6):
        door.begin()
    assert sum(name.startswith("towpath_login_") for name in door.browser.cookies) == 4


def test_a_login_behind_a_proxy_outlasts_the_server_that_began_it(tmp_path, stand_in):
    with closing(Server(tmp_path, "--url", "https://towpath.example", "--proxy", "127.0.0.1")) as server:
        door = Door(server.up(), stand_in)
        begun = door.browser.get(f"/sign-on/{door.name}?next=//elsewhere.example")
        cookie, *attributes = begun.headers["Set-Cookie"].split("; ")
        assert cookie.startswith("__Host-")
        assert {"HttpOnly", "SameSite=lax", "Secure", "Path=/"} <= set(attributes)
        path = stand_in.authorize(begun.headers["Location"], STEWARD).removeprefix("https://towpath.example")
        assert path.startswith("/sign-on/")
        server.down(signal.SIGKILL)
        server.up()
        ended = httpx2.get(server.url + path, headers={"Cookie": cookie})
        assert ended.headers["Location"] == "https://towpath.example/"
        assert Client(server.url, ended.cookies["towpath_session"]).whoami().name == door.user


def test_the_test_names_what_is_wrong(server, door, stand_in):
    stand_in.metadata[door.name] = {"token_endpoint_auth_methods_supported": ["client_secret_post"]}
    door.define(client_secret="${secrets.sso}")
    with pytest.raises(TowpathError, match="no secret 'sso'"):
        server.client.test_sign_on(door.name)
    server.client.set_secret("sso", "planted")
    assert server.cli("sign-on", "test", door.name).stdout == f"{server.url}/sign-on/{door.name}/callback\n"
    assert stand_in.last_form["client_secret"] == "planted"
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        for reason, metadata in {
            "calls itself": {"issuer": f"{door.issuer}/"},
            "authorization_endpoint is not an https": {"authorization_endpoint": "http://provider.invalid/"},
            "PKCE": {"code_challenge_methods_supported": ["plain"]},
            "not what OpenID Connect prescribes": {"jwks_uri": None},
            "could not be reached": {"jwks_uri": f"http://127.0.0.1:{silent.getsockname()[1]}/"},
            "larger than 1 MB": {"padding": "x" * 2**20},
        }.items():
            stand_in.metadata[door.name] = metadata
            with pytest.raises(TowpathError, match=reason):
                server.client.test_sign_on(door.name)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"issuer": "http://provider.invalid"}, "https://"),
        ({"issuer": "https://provider.invalid/.well-known/openid-configuration"}, "Leave out"),
        ({"client_secret": "in the clear"}, "does not belong in a definition"),
        ({"roles": {}}, "at least one role"),
        ({"roles": {"admins": "root"}}, "admin"),
        ({"session": "2d"}, "12h at most"),
    ],
)
def test_mistakes_in_the_definition(project, change, reason):
    document = {"kind": "sign_on", "issuer": "https://provider.invalid", "client_id": "a", "roles": ROLES}
    with pytest.raises(Invalid, match=reason):
        project.client.apply(project.define(document | change), dry_run=True)


def test_the_definition_in_the_docs_is_valid(project):
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs" / "sign-on.md").read_text(), re.DOTALL)[1]
    assert project.client.apply(project.define(text), dry_run=True)


RSA, EC = jwk.RSAKey.generate_key(2048, auto_kid=True), new_key()


def verify(changes=None, header=None, key=RSA):
    now = time.time()
    claims = {"iss": "issuer", "sub": "1", "aud": "client", "nonce": "nonce", "iat": 0, "exp": 300} | (changes or {})
    claims = {k: now + v if k in ("iat", "exp", "nbf") else v for k, v in claims.items() if v is not None}
    header = header or {"alg": "RS256", "kid": RSA.kid}
    if key:
        token = jwt.encode(header, claims, key, [header["alg"]])
    else:
        token = "".join(urlsafe_b64encode(json.dumps(x).encode()).decode().rstrip("=") + "." for x in (header, claims))
    keys = id_token.signing_keys([each.as_dict(private=False) for each in (EC, RSA)])
    return id_token.verified(token, keys, "issuer", "client", "nonce")


@pytest.mark.parametrize(
    "token",
    [
        {"changes": {"exp": -30, "iat": 30}},
        {"changes": {"aud": ["client"]}},
        {"changes": {"aud": ["client", "api"], "azp": "client"}},
        {"header": {"alg": "PS256"}},
        {"header": {"alg": "ES256"}, "key": EC},
    ],
)
def test_a_good_id_token(token):
    assert verify(**token)["sub"] == "1"


@pytest.mark.parametrize(
    ("token", "reason"),
    [
        ({"changes": {"iss": "issuer/"}}, "another issuer"),
        ({"changes": {"aud": "client2"}}, "another client"),
        ({"changes": {"aud": "api", "azp": "client"}}, "another client"),
        ({"changes": {"aud": ["client", "api"]}}, "another client"),
        ({"changes": {"azp": "api"}}, "another client"),
        ({"changes": {"exp": -90}}, "has expired"),
        ({"changes": {"iat": 90}}, "not valid yet"),
        ({"changes": {"nbf": 90}}, "not valid yet"),
        ({"changes": {"sub": ""}}, "incomplete"),
        ({"changes": {"exp": float("nan")}}, "incomplete"),
        *(({"changes": {claim: None}}, "incomplete") for claim in ("sub", "nonce", "exp", "iat", "aud")),
        ({"header": {"alg": "none"}, "key": None}, "key pair"),
        ({"header": {"alg": "HS256"}, "key": jwk.OctKey.generate_key()}, "key pair"),
        ({"header": {"alg": "RS256"}, "key": None}, "not signed by any key"),
        ({"header": {"alg": "ES256", "kid": EC.kid}, "key": new_key()}, "not signed by any key"),
        ({"header": ["alg"], "key": None}, "cannot be read"),
    ],
)
def test_a_bad_id_token(token, reason):
    with pytest.raises(Unauthenticated, match=reason):
        verify(**token)


def test_an_attempt_expires():
    old = attempt.Attempt("corp", 1, "/", begun_at=time.time() - attempt.ATTEMPT_SECONDS - 1)
    with pytest.raises(Unauthenticated, match="over ten minutes"):
        attempt.opened(old.sealed(key := bytes(32)), key, old.state)


@given(st.text("/\\\t\n .@:a?#", max_size=6))
def test_the_page_to_return_to_is_on_this_server(wanted):
    as_browsers_read_it = re.sub(r"[\t\n]", "", own_page(wanted)).replace("\\", "/")
    assert not as_browsers_read_it.startswith("//")
    assert urljoin("https://node.example/", as_browsers_read_it).startswith("https://node.example/")
