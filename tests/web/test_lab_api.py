import pytest


def outline(server, **document):
    return server.request("POST", "/drafts/outline", "viewer", json={"document": document}).json()


def test_a_draft_with_mistakes_is_wired_all_the_same(server):
    found = outline(server, steps=[{"uses": "input"}, {"uses": "filter"}, {"uses": "filter", "retries": "x"}])
    wiring = [(step["id"], step["inputs"]) for step in found["steps"]]
    assert wiring == [("input", []), ("filter", ["input"]), ("filter_2", ["filter"])]
    assert {"name", "steps[1].with", "steps[2].retries"} <= {each["field"] for each in found["mistakes"]}


@pytest.mark.parametrize(
    "document",
    [{}, {"steps": 3}, {"steps": [3, {}]}, {"name": [], "params": 1, "triggers": [1, {"cron": "x"}], "steps": []}],
)
def test_any_mapping_has_an_outline(server, document):
    assert outline(server, **document)["mistakes"]
    assert server.request("POST", "/drafts/tidy", json={"document": document}).status_code == 200


def test_tidying_keeps_only_what_the_planner_would_not_derive(server):
    wiring = [("output", "output", ["count"]), ("input", "input", []), ("count", "count", ["input"])]
    wiring += [("side", "count", ["input"]), ("count_2", "count", [])]
    steps = [{"id": name, "uses": uses, "from": sources, "after": []} for name, uses, sources in wiring]
    body = {"document": {"name": "a", "steps": steps}, "keep_ids": ["input"]}
    assert server.request("POST", "/drafts/tidy", json=body).json()["document"]["steps"] == [
        {"id": "input", "uses": "input"},
        {"uses": "count"},
        {"uses": "output"},
        {"id": "side", "uses": "count", "from": ["input"]},
        {"uses": "count", "from": [], "after": []},
    ]


@pytest.mark.parametrize("kind", ["template", "preset"])
def test_only_the_owner_or_an_admin_changes_one(server, kind):
    def put(role, name, uses):
        body = {"uses": uses} if kind == "preset" else {"workflow": {"steps": [{"uses": uses}]}}
        return server.request("PUT", f"/definitions/{kind}/{name}", role, json=body).status_code

    assert [put("designer", "mine", "input"), put(None, "mine", "read"), put("designer", "mine", "count")] == [200] * 3
    assert put(None, "theirs", "input") == 200
    assert [put("designer", "theirs", "read"), put("designer", "code", "steps.py:note")] == [403, 403]
    assert server.request("DELETE", f"/definitions/{kind}/theirs", "designer").status_code == 403
    listed = server.request("GET", f"/definitions/{kind}").json()
    assert [each["name"] for each in listed if each["owner"] == listed[0]["author"]] == ["mine"]
    assert server.request("DELETE", f"/definitions/{kind}/mine", "designer").status_code == 204
