"""A draft as an editor shows it: the planner's wiring despite mistakes, and the shortest way to write that wiring."""

import heapq
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.fields import listed
from towpath.errors import Invalid, Problem
from towpath.planning.planner import Planner
from towpath.planning.wiring import Vertex

_DERIVED: dict[str, Callable[[Vertex], object]] = {
    "from": lambda vertex: vertex.inputs,
    "after": lambda vertex: sorted(vertex.waits),
    "id": lambda vertex: vertex.id,
}


def survey(planner: Planner, document: Document) -> tuple[list[Vertex], list[Problem]]:
    steps = document.data.get("steps")
    if isinstance(steps, list) and not all(isinstance(step, dict) for step in steps):
        return [], [Problem("Each step is a mapping with `uses`.", "steps")]
    if _has_model(document):
        return planner.survey(document)
    # Without a valid name there is no model, but the steps can be wired all the same.
    if not _has_model(named := replace(document, data=document.data | {"name": "_draft"})):
        return [], document.problems
    vertices, problems = planner.survey(named)
    return vertices, list(dict.fromkeys([*document.problems, *problems]))


def _has_model(document: Document) -> bool:
    try:
        return document.kind == "workflow"
    except Invalid:
        return False


def tidy(
    planner: Planner, document: Document, keep_ids: set[str], keep_links: dict[str, dict[str, Any]]
) -> dict[str, Any]:
    """Takes steps that all have `id`, `from` and `after`. Orders them, and drops what the planner would derive."""

    def wired(steps: list[dict[str, Any]]) -> list[Vertex]:
        return survey(planner, replace(document, data=document.data | {"steps": steps}))[0]

    if not (vertices := survey(planner, document)[0]):
        return dict(document.data)
    order = _needed_first(vertices)
    steps = [deepcopy(document.data["steps"][index]) for index in order]
    kept = [keep_links.get(vertices[index].id, {}) for index in order]
    for key, value_of in _DERIVED.items():
        meant = [sorted(map(str, listed(s.get(key)))) if key == "after" else s.get(key) for s in steps]
        dropped = {
            n for n, step in enumerate(steps) if key in step and not (key == "id" and _is_chosen(step, keep_ids))
        }
        for n in [n for n, links in enumerate(kept) if key in links]:
            steps[n][key] = kept[n][key]
            dropped.discard(n)
        # Putting one back can change what is derived for another.
        while True:
            trial = [{k: v for k, v in step.items() if k != key or n not in dropped} for n, step in enumerate(steps)]
            wrong = {n for n, vertex in enumerate(wired(trial)) if n in dropped and value_of(vertex) != meant[n]}
            if not wrong:
                break
            dropped -= wrong
        steps = trial
    return dict(document.data | {"steps": steps})


def _is_chosen(step: dict[str, Any], keep_ids: set[str]) -> bool:
    """Such an id is not even tried as a default, where it would take that of another step."""
    return str(step["id"]) in keep_ids or not str(step["id"]).startswith(str(step["uses"]).rpartition(":")[2])


def _needed_first(vertices: list[Vertex]) -> list[int]:
    """The written order, as far as each step can stay below all that it needs. Cycles go last."""
    index_of = {vertex.id: index for index, vertex in enumerate(vertices)}
    unmet = [{index_of[name] for name in vertex.needs if name in index_of} for vertex in vertices]
    followers: list[list[int]] = [[] for _ in vertices]
    for index, needs in enumerate(unmet):
        for needed in needs:
            followers[needed].append(index)
    ready, order = [index for index, needs in enumerate(unmet) if not needs], []
    while ready:
        order.append(done := heapq.heappop(ready))
        for follower in followers[done]:
            unmet[follower].discard(done)
            if not unmet[follower]:
                heapq.heappush(ready, follower)
    return order + [index for index, needs in enumerate(unmet) if needs]
