"""Planning `collect`: what may take part in a file's transaction."""

from typing import Any

from towpath.expressions import lookups
from towpath.expressions.globs import glob_takes_in
from towpath.planning.files import FILE_INTERFACES, own_path, remote_resource
from towpath.planning.plan import Plan
from towpath.planning.stages import FINAL_PUBLISH
from towpath.planning.wiring import Complain, Vertex

_FOLDERS = ("archive", "set_aside")


def configure_collect(vertex: Vertex, given: dict[str, Any], complain: Complain) -> None:
    assert vertex.planned
    at, remote = (*vertex.at, "with"), remote_resource(vertex.planned)
    if sum(given.get(key) is not None for key in ("path", "resource")) != 1:
        complain(at, "`collect` needs a `path` or a `resource`, and not both.")
    if remote and remote["interface"] not in FILE_INTERFACES:
        complain((*at, "resource"), f"It takes files ({', '.join(FILE_INTERFACES)}), not `{remote['interface']}`.")
    if given.get("archive") and given.get("delete"):
        complain((*at, "delete"), "Give `archive` or `delete`, not both.")
    if given.get("set_aside") and given.get("on_bad_file") == "stop":
        complain((*at, "set_aside"), "With `on_bad_file: stop`, no file is set aside. Keep one of the two.")
    if given.get("on_gap") and not given.get("numbered"):
        complain((*at, "on_gap"), "Say in `numbered` where a file's name has its number.")
    for binding in vertex.planned.settings.bindings if remote else ():
        if binding.location[0] in _FOLDERS:
            binding.kind = "remote-path"
            parts = binding.text.replace("\\", "/").split("/")
            if binding.root and any(part.startswith(".") for part in parts) | (parts[0] == ""):
                complain((*at, *binding.location), "Only an admin's workflow may name a hidden or an outer folder.")


def add_collection(plan: Plan, ordered: list[Vertex], complain: Complain) -> None:
    collectors = [vertex for vertex in ordered if vertex.builtin == "collect"]
    for vertex in (vertex for vertex in ordered if vertex.planned and vertex.planned.keeps_state):
        if not collectors:
            complain(vertex.at, "It remembers from file to file, so the workflow must take its files with `collect`.")
        elif not vertex.written.id:
            complain(vertex.at, "It remembers from file to file under its `id`. Give it one, and never change it.")
    if not collectors:
        return
    first, *others = collectors
    plan.collects = first.id
    for vertex in others:
        complain(vertex.at, f"'{first.id}' collects already. Use `read` for look-up tables, or a second workflow.")
    if first.needs or first.written.when:
        complain(first.at, "`collect` starts each run, so it has no `when` and waits for no step. Put it first.")
    committing = _steps_before_commit(plan)
    for vertex in ordered:
        if problem := _problem(vertex, first, plan, is_before_commit=vertex.id in committing):
            complain(vertex.at, problem)


def _steps_before_commit(plan: Plan) -> set[str]:
    awaited = next(stage.after for stage in plan.stages if stage.id == FINAL_PUBLISH)
    return {step.id for stage in plan.stages if stage.id in awaited for step in stage.steps}


def _problem(vertex: Vertex, collector: Vertex, plan: Plan, *, is_before_commit: bool) -> str | None:
    step, spec = vertex.planned, vertex.spec
    assert step
    assert spec
    if vertex.builtin in ("input", "output"):
        return f"Under `collect` there is no caller for `{vertex.builtin}`. Use `read` and `write`."
    if spec.keeps_running or spec.tears_down:
        return "A step that is deployed cannot be part of a file's transaction."
    family = plan.children[step.calls.name].family() if step.calls else []
    inner = (each for child in family for stage in child.stages for each in stage.steps)
    if is_before_commit and any(each.publishes and each.service != "output" for each in inner):
        return "That workflow writes, which would not be part of the file's transaction. End it with `output`."
    stage = next(each for each in plan.stages if step in each.steps)
    if not is_before_commit and (step.keeps_state or (step.publishes and stage.on == "success")):
        return "It comes after a `write` has published, and so after the file's commit. Take its rows with `from`."
    pattern, path = own_path(collector), own_path(vertex)
    if step.publishes and pattern and path and glob_takes_in(pattern, lookups.fill(path, lambda name: "x")):
        return f"'{collector.id}' would collect this file too. Write it elsewhere."
    return None
