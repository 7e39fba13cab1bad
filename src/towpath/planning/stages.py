"""Fusing steps into stages, and deciding when what they write is published."""

from collections import defaultdict
from graphlib import TopologicalSorter

from towpath.definitions.fields import seconds
from towpath.planning.files import may_read_from
from towpath.planning.plan import Stage, Trigger, step_of
from towpath.planning.wiring import Vertex

FINAL_PUBLISH = "publish:"
"""No step can have this id."""


def build_stages(ordered: list[Vertex], default_pool: str | None) -> list[Stage]:
    by_id = {vertex.id: vertex for vertex in ordered}
    triggers = _triggers(ordered)
    leaders = _fuse(ordered, by_id, triggers)
    stages: dict[str, Stage] = {}
    stage_of: dict[str, Stage] = {}
    for vertex in ordered:
        assert vertex.planned
        if leaders[vertex.id] not in stages:
            stages[leaders[vertex.id]] = _new_stage(vertex, triggers[vertex.id], default_pool)
        stage_of[vertex.id] = stages[leaders[vertex.id]]
        stage_of[vertex.id].steps.append(vertex.planned)
        if vertex.written.warn_after:
            limits = (seconds(vertex.written.warn_after), stage_of[vertex.id].warn_after)
            stage_of[vertex.id].warn_after = min(filter(None, limits))
    after: dict[str, set[str]] = {stage.id: set() for stage in stages.values()}
    for vertex in ordered:
        stage = stage_of[vertex.id]
        after[stage.id] |= {stage_of[need].id for need in vertex.needs} - {stage.id}
        for port in vertex.inputs:
            if (source := stage_of[step_of(port)]) is not stage:
                stage.imports[port] = source.id
                source.exports += [port] * (port not in source.exports)
    every = {stage.id: stage for stage in (*stages.values(), *_publishing(ordered, stage_of, after))}
    for stage in every.values():
        stage.after = sorted(after[stage.id])
    return [every[name] for name in TopologicalSorter({s.id: s.after for s in every.values()}).static_order()]


def _new_stage(first: Vertex, trigger: Trigger, default_pool: str | None) -> Stage:
    step = first.written
    return Stage(
        first.id,
        on=trigger,
        retries=step.retries,
        retry_delay=seconds(step.retry_delay),
        timeout=seconds(step.timeout) if step.timeout else None,
        pool=step.pool or default_pool,
    )


def _triggers(ordered: list[Vertex]) -> dict[str, Trigger]:
    """A step that takes a handler's rows runs whenever those exist, whatever else has failed."""
    triggers: dict[str, Trigger] = {}
    for vertex in ordered:
        inherited = vertex.inputs and all(triggers[step_of(port)] != "success" for port in vertex.inputs)
        triggers[vertex.id] = vertex.handles or ("always" if inherited else "success")
    return triggers


def _fuse(ordered: list[Vertex], by_id: dict[str, Vertex], triggers: dict[str, Trigger]) -> dict[str, str]:
    """Map each step to one member of its stage.

    A step's level counts the cuts on the longest way to it. Only steps of one level fuse, so no way leaves a stage and
    comes back to it.
    """
    level: dict[str, int] = {}
    leader = {vertex.id: vertex.id for vertex in ordered}

    def root(name: str) -> str:
        while leader[name] != name:
            leader[name] = leader[leader[name]]
            name = leader[name]
        return name

    for vertex in ordered:
        sources = [by_id[step_of(port)] for port in vertex.inputs]
        fusable = {
            s.id
            for s in sources
            if not (s.alone or vertex.alone or _waits_its_turn(vertex)) and triggers[s.id] == triggers[vertex.id]
        }
        fusable -= vertex.waits | vertex.looks_up
        level[vertex.id] = max((level[need] + (need not in fusable) for need in vertex.needs), default=0)
        for source in fusable:
            if level[source] == level[vertex.id]:
                leader[root(source)] = root(vertex.id)
    return {name: root(name) for name in leader}


def _waits_its_turn(vertex: Vertex) -> bool:
    """State passes from file to file. All before it can run for several files at once."""
    return bool(vertex.planned and vertex.planned.keeps_state)


def _publishing(ordered: list[Vertex], stage_of: dict[str, Stage], after: dict[str, set[str]]) -> list[Stage]:
    """A writer publishes when all else has succeeded, or at once if a step is ordered after it."""
    by_id = {vertex.id: vertex for vertex in ordered}
    writers_behind: dict[str, set[str]] = defaultdict(set)
    for vertex in ordered:
        own = {vertex.id} if vertex.planned and vertex.planned.publishes else set()
        writers_behind[vertex.id] = own.union(*(writers_behind[step_of(port)] for port in vertex.inputs))
    closing = _closing_handlers(stage_of, after)
    writers = {stage.id: stage for name, stage in stage_of.items() if name in writers_behind[name]}
    early = {name for name, stage in writers.items() if stage.on != "success"}
    followers: dict[str, set[str]] = defaultdict(set)
    for vertex in ordered:
        awaited = set().union(*(writers_behind[name] for name in vertex.waits))
        if not vertex.inputs:
            vertex.reads_from = {name for name in awaited if may_read_from(vertex, by_id[name])}
        # A source that merely stands below a writer must not make it replace a file before the run has succeeded.
        for writer in vertex.reads_from if vertex.waits_unasked else awaited:
            followers[stage_of[writer].id].add(stage_of[vertex.id].id)
    # Under `collect` there is one commit, and whatever waits for a writer comes after it.
    if collecting := [stage_of[vertex.id].id for vertex in ordered if vertex.builtin == "collect"]:
        afterwards = _with_all_after(set().union(*(followers[each] for each in followers.keys() - early)), after)
        closing, early = closing | afterwards, early | (writers.keys() & afterwards)
    else:
        early |= {writer for writer, stages in followers.items() if stages - closing}
    late = sorted(writers.keys() - early)
    publishing = [Stage(FINAL_PUBLISH + name, publishes=[name], on="always") for name in sorted(early)]
    after.update({stage.id: set(stage.publishes) for stage in publishing})
    if late or collecting:
        publishing.append(Stage(FINAL_PUBLISH, publishes=late or collecting))
        after[FINAL_PUBLISH] = after.keys() - closing - {FINAL_PUBLISH + name for name in closing}
    for writer, stages in followers.items():
        for follower in stages:
            after[follower].add(FINAL_PUBLISH + writer if writer in early else FINAL_PUBLISH)
    return publishing


def _with_all_after(names: set[str], after: dict[str, set[str]]) -> set[str]:
    for name in TopologicalSorter(after).static_order():
        names |= {name} if after[name] & names else set()
    return names


def _closing_handlers(stage_of: dict[str, Stage], after: dict[str, set[str]]) -> set[str]:
    """The handlers that no ordinary stage waits for. They come after publishing, so they see it fail too."""
    stages = {stage.id: stage for stage in stage_of.values()}
    pending = [name for name, stage in stages.items() if stage.on == "success"]
    awaited = set(pending)
    while pending:
        earlier = after[pending.pop()] - awaited
        awaited |= earlier
        pending += earlier
    return stages.keys() - awaited
