"""Every route against every credential other than a role's token, which `test_access.py` covers."""

import re
from unittest.mock import MagicMock

import pytest

from towpath.api.app import create_api
from towpath.dataspace.desk import Desk
from towpath.node.operation import HOOK_ROUTE, PULL_ROUTE, all_operations
from towpath.views.access import Role
from towpath.views.protocol import PREFIX

PASSWORD = "a password that is long enough"
OPEN = {"GET /healthz", f"POST {PREFIX}/login", f"GET {PREFIX}/login", f"GET {PREFIX}/login/providers"}
FOR_VIEWERS = {"GET /metrics", "GET /openapi.json"}


def in_full(route):
    return route.replace(" ", f" {PREFIX}")


ROLES = {in_full(each.route): each.role for each in all_operations()} | dict.fromkeys(FOR_VIEWERS, Role.VIEWER)


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def admitted(server, routes=ROLES, name="own", **options):
    """Logging out comes last, since it ends a session."""

    def is_admitted(route):
        method, path = re.sub(r"\{\w+\}", name, route.replace("{file}", "{name}.csv")).split()
        return server.http.request(method, server.url + path, **options).status_code not in (401, 403)

    return set(filter(is_admitted, sorted(routes, key=lambda route: route.endswith("/logout"))))


def session_of(server, name, role):
    server.client.create_user(name, role, PASSWORD)
    cookie = server.http.post("/login", json={"name": name, "password": PASSWORD}).headers["Set-Cookie"]
    server.http.cookies.clear()
    return {"Cookie": cookie.partition(";")[0]}


@pytest.fixture(scope="module")
def narrow(server):
    """The token of the webhook `own`, and that of the pull address of the contract `own`."""
    server.write("own.csv", "a\n1\n")
    server.client.set_identity("node", server.url)
    server.apply(
        {"name": "own", "triggers": [{"webhook": "own"}], "steps": [{"uses": "steps.py:note"}]},
        {"kind": "resource", "name": "own", "interface": "file", "path": "own.csv"},
        {"kind": "offering", "name": "own", "resource": "own", "columns": "all"},
        {"kind": "contract", "name": "own", "provider": "node/own", "consumer": "node"},
    )
    server.client.sign(server.client.terms("own"))
    hook = server.client.create_token("sender", Role.OPERATOR, hook="own")
    return {HOOK_ROUTE: hook, PULL_ROUTE: server.client.pull_address("own").token}


def test_no_route_escapes_these_tests():
    routes = create_api(MagicMock(), MagicMock()).routes
    served = {f"{method} {route.path}" for route in routes for method in route.methods - {"HEAD"}}
    assert served == ROLES.keys() | OPEN


def test_a_stranger_gets_only_the_open_routes(server):
    assert admitted(server, [*ROLES, *OPEN], headers=bearer("made-up")) == OPEN


@pytest.mark.parametrize("route", [HOOK_ROUTE, PULL_ROUTE])
def test_a_narrow_token_opens_one_route_for_one_name(server, narrow, route):
    for options in ({"headers": bearer(narrow[route])}, {"params": {"token": narrow[route]}}):
        assert admitted(server, **options) == {in_full(route)}
        assert not admitted(server, [in_full(route)], name="other", **options)


def test_no_other_token_works_in_an_address(server):
    assert not admitted(server, params={"token": server.token("admin")})


@pytest.mark.parametrize("role", Role)
def test_a_session_has_its_role_on_its_own_site_until_it_ends(server, role):
    session, ranks = session_of(server, f"user-{role}", role), list(Role)
    assert not admitted(server, headers=session | {"Sec-Fetch-Site": "same-site"})
    allowed = {route for route, least in ROLES.items() if ranks.index(least) <= ranks.index(role)}
    assert admitted(server, name="absent", headers=session) == allowed
    assert not admitted(server, [f"GET {PREFIX}/me"], headers=session)


def test_a_one_time_link_is_no_token(server):
    link = server.client.create_user("invited", Role.ADMIN).link
    assert not admitted(server, headers=bearer(link.partition("#")[2]))


def test_no_token_opens_the_doors_of_partners_and_connectors(server, narrow):
    server.client.set_secret("connector", "k" * 32)
    offering = {"kind": "offering", "name": "connected", "resource": "own", "columns": "all"}
    server.apply(offering | {"prometheus_x": {"key": "${secrets.connector}", "contracts": []}})
    doors = [f"POST /peer/v1/{operation}" for operation in Desk(MagicMock()).operations]
    doors += ["GET /prometheus-x/connected", "POST /prometheus-x/connected"]
    for token in (*map(server.token, Role), *narrow.values()):
        assert not admitted(server, doors, headers=bearer(token) | {"x-api-key": token})
