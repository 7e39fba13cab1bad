"""Planning the steps that call or stop another workflow."""

from typing import TYPE_CHECKING

from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid
from towpath.planning.plan import Plan, PlannedStep, SubWorkflow
from towpath.planning.wiring import Vertex

if TYPE_CHECKING:
    from towpath.planning.compilation import Compilation

MAX_NESTING = 20


def configure_call(compilation: "Compilation", vertex: Vertex, planned: PlannedStep) -> None:
    values, at = planned.settings.values, (*vertex.at, "with")
    vertex.spec = vertex.spec if isinstance(name := values.get("name"), str) and "${" not in name else None
    child = _child(compilation, str(name), (*at, "name")) if vertex.spec else None
    if child is None:
        vertex.spec = None
        return
    compilation.plan.children[str(name)] = child
    if child.admin_only:
        compilation.only_for_admins((*at, "name"), f"call '{name}', which has a step for admins only")
    for_each = values.get("for_each")
    schema = {
        "type": "object",
        "properties": {
            name: param.schema | ({"format": "path"} if param.type == "file" else {})
            for name, param in child.params.items()
        },
        "required": [name for name, param in child.params.items() if param.required],
        "additionalProperties": False,
    }
    checker = compilation.checker(vertex, "params", items=for_each is not None)
    checker.noun = "parameter"
    params = checker.check(vertex.written.settings.get("params") or {}, schema)
    needy = [name for name, has_place in child.inputs.items() if not has_place]
    if child.is_deployment:
        if for_each is not None:
            compilation.complain(
                (*at, "for_each"), f"'{name}' keeps running, so it is deployed once. Use an instance table."
            )
        if needy:
            compilation.complain((*at, "name"), f"'{name}' is deployed, so its `input` needs a `path` or a `resource`.")
        planned.calls = SubWorkflow(child.workflow, params, None, {}, 1)
        vertex.fewest_inputs, vertex.most_inputs, vertex.ports, vertex.has_effects = 0, 0, [], True
        return
    if len(needy) > 1:
        compilation.complain(at, f"A sub-workflow takes one input, and '{child.workflow}' needs {', '.join(needy)}.")
    receiver = next(iter(needy or child.inputs), None)
    outputs = {"" if len(child.outputs) == 1 else name: name for name in child.outputs}
    takes_rows = [] if isinstance(for_each, dict) or receiver not in needy else [receiver]
    for end in (*takes_rows, *child.outputs):
        if end and child.step(end).settings.values.get("as_bytes"):
            what = f"'{end}' of '{name}' deals in bytes, and workflows pass each other rows."
            compilation.complain((*at, "name"), f"{what} Use `read` or `write` there, or `for_each` with files.")
    parallel = values.get("parallel", 4)
    if not isinstance(parallel, int):
        compilation.complain((*at, "parallel"), "This must be a whole number.")
    planned.calls = SubWorkflow(child.workflow, params, receiver, outputs, parallel)
    by_row, by_file = for_each in ("row", "rows"), isinstance(for_each, dict)
    vertex.fewest_inputs = int(by_row or (bool(needy) and not by_file))
    vertex.most_inputs = int(by_row or (bool(receiver) and not by_file))
    vertex.ports, vertex.has_effects = list(outputs), True


def configure_stop(compilation: "Compilation", vertex: Vertex, name: object) -> None:
    at, vertex.alone = (*vertex.at, "with", "name"), True
    if isinstance(name, str) and (child := _child(compilation, name, at)) and not child.deployments():
        compilation.complain(at, f"Nothing in '{name}' keeps running, so there is nothing to stop.")


def _child(compilation: "Compilation", name: str, at: Location) -> Plan | None:
    callers = compilation.planner.under_way
    if name in callers:
        cycle = " → ".join([*callers[callers.index(name) :], name])
        compilation.complain(at, f"These workflows form a cycle: {cycle}.")
    elif len(callers) > MAX_NESTING:
        compilation.complain(at, f"Workflows may nest {MAX_NESTING} levels deep.")
    else:
        try:
            document = compilation.use("workflow", name)
            plan = compilation.called[document] = compilation.planner.plan(document)
            return plan
        except Invalid as error:
            compilation.blame(at, error)
    return None
