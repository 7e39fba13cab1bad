"""Planning `listen` and `subscribe`: one endless stage, in which no request depends on another."""

from towpath.definitions.workflow import Workflow
from towpath.planning.files import remote_resource
from towpath.planning.plan import Plan, step_of
from towpath.planning.wiring import Complain, Vertex

SOURCES = ("listen", "subscribe")
_EXPOSING = ("host", "proxy", "tls_cert", "tls_key")
_OWN_RULES = {
    "retries": "The caller tries again, and an HTTP service or resource has `retries` of its own.",
    "timeout": "Set `answer_within` on `listen`.",
    "pool": "It would never give back its slot.",
    "worker": "All steps that take requests share one worker. Give the workflow the `worker`.",
}
_LATER = "Write the rows to a file or a table, and use it in a batch workflow."


def add_realtime(plan: Plan, workflow: Workflow, ordered: list[Vertex], complain: Complain, by_designer: bool) -> None:
    """All that takes the source's rows becomes one stage. The other steps run once, before it."""
    sources = [vertex for vertex in ordered if vertex.builtin in SOURCES]
    if not sources:
        known = ordered and all(vertex.spec and not vertex.spec.keeps_running for vertex in ordered)
        if workflow.mode == "realtime" and known:
            complain(("mode",), "A real-time workflow starts with `listen` or `subscribe`. Add one, or drop `mode`.")
        return
    source, *others = sources
    for vertex in others:
        complain(vertex.at, f"'{source.id}' takes the requests already. Give each source a workflow of its own.")
    if workflow.mode != "realtime":
        complain((*source.at, "uses"), f"`{source.builtin}` keeps running. Give the workflow `mode: realtime`.")
    for key in (key for key in ("pool", "concurrency") if getattr(workflow, key)):
        complain((key,), f"A real-time workflow has no `{key}`: a new version starts before the old one ends.")
    _check_source(source, complain, by_designer)
    live = {source.id: source}
    for vertex in ordered:
        if any(step_of(port) in live for port in vertex.inputs):
            live[vertex.id] = vertex
    for vertex in ordered:
        if vertex.id in live:
            _check_live(vertex, source, live, complain)
        elif problem := _problem_beside(vertex, live):
            complain(vertex.at, problem)
        vertex.alone = vertex.id not in live
    source.waits |= {name for vertex in live.values() for name in vertex.needs} - live.keys()
    later = set(live)
    for vertex in ordered:
        later |= {vertex.id} if vertex.needs & later else set()
    ordered.sort(key=lambda vertex: vertex.id in later)
    plan.realtime, plan.inputs[source.id] = source.id, True


def _check_source(source: Vertex, complain: Complain, by_designer: bool) -> None:
    given, at = source.written.settings, (*source.at, "with")
    if source.builtin == "subscribe":
        resource = source.planned.settings.values.get("resource") if source.planned else None
        if isinstance(resource, dict) and resource.get("interface", "kafka") != "kafka":
            complain((*at, "resource"), f"It takes a `kafka` resource, not `{resource['interface']}`.")
        return
    for key in (key for key in _EXPOSING if given.get(key) is not None):
        if by_designer:
            complain((*at, key), f"Only an admin's workflow may set `{key}`. Without it, this listens on 127.0.0.1.")
        elif "${params." in str(given[key]):
            complain((*at, key), "This cannot be a parameter, or whoever deploys could open it to others.")
    if bool(given.get("tls_cert")) != bool(given.get("tls_key")):
        complain(at, "`tls_cert` and `tls_key` go together.")
    elif given.get("host", "localhost") not in ("127.0.0.1", "::1", "localhost") and not (
        given.get("tls_cert") or given.get("proxy")
    ):
        complain(
            (*at, "host"),
            "Beyond this machine, tokens and rows must not travel in the clear."
            " Give `tls_cert` and `tls_key`, or name the proxy that does TLS in `proxy`.",
        )


def _check_live(vertex: Vertex, source: Vertex, live: dict[str, Vertex], complain: Complain) -> None:
    step = vertex.written
    for key, advice in _OWN_RULES.items():
        if key in step.model_fields_set and getattr(step, key):
            complain((*vertex.at, key), f"A real-time step has no `{key}`. {advice}")
    if vertex.handles:
        complain((*vertex.at, "when"), "A step that takes requests cannot be a handler.")
    for name in sorted((vertex.waits | vertex.looks_up) & live.keys()):
        complain(vertex.at, f"'{name}' never ends, so no step can wait for it or look it up. Take its rows instead.")
    if vertex is not source and (problem := _problem_within(vertex, source, live)):
        complain((*vertex.at, "uses"), problem)


def _problem_within(vertex: Vertex, source: Vertex, live: dict[str, Vertex]) -> str | None:
    spec, step, given = vertex.spec, vertex.planned, vertex.written.settings
    if not (spec and step):
        return None
    is_live = [step_of(port) in live for port in vertex.inputs]
    if vertex.builtin == "output" and source.builtin == "listen":
        if unused := sorted(given.keys() - {"types"}):
            return f"`output` is the answer, in JSON, so it has no `{unused[0]}`. Use `write` to keep the rows."
    elif vertex.builtin in ("write", "output"):
        place = remote_resource(step) | {"mode": given["mode"]} if given.get("mode") else remote_resource(step)
        if vertex.builtin == "output" and not given.keys() & {"path", "resource"}:
            return "Under `subscribe` nobody waits for an answer. Use `write`."
        if place.get("mode") == "replace" or place.get("method") == "PUT":
            return "Each request would replace what the earlier ones wrote. Append or merge instead."
    elif vertex.builtin == "join":
        if is_live != [True, False] or given.get("how") in ("right", "full"):
            return "In real time, `join` looks requests up in a table: `from: [requests, table]`, and no outer rows."
    elif vertex.builtin == "union":
        return None if all(is_live) else "Rows that are no requests have nobody to go to. Use `join` to look them up."
    elif step.keeps_state or (spec.publishes and not spec.function):
        return f"`{spec.name}` keeps state or stages files, which takes a run that ends. {_LATER}"
    elif not (spec.rowwise or step.settings.values.get("fixed", {}).get("rowwise")):
        if step.code:
            return "It would get the whole table, which never ends. Declare it with `@service(rowwise=True)`."
        if "url" in step.settings.values.get("fixed", ()):
            return "It would get the whole table, which never ends. Give the service `rowwise: true` under `http`."
        return f"`{spec.name}` needs all rows, and requests never end. {_LATER}"
    return None


def _problem_beside(vertex: Vertex, live: dict[str, Vertex]) -> str | None:
    if vertex.spec and (vertex.spec.keeps_running or vertex.spec.tears_down):
        return "Two versions of a real-time workflow overlap, so deploy this step in a workflow of its own."
    if vertex.builtin in ("input", "output", "collect"):
        return f"A real-time workflow has no caller for this `{vertex.builtin}`. Use `read` or `write`."
    if (awaited := sorted(vertex.needs & live.keys())) and not vertex.handles:
        return f"It waits for '{awaited[0]}', which never ends. Move it to the top, where it runs once at the start."
    return None
