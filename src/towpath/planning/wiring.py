"""Which step follows which: rows, order, and the cycles that neither may have."""

from collections.abc import Callable
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from towpath.definitions.spec import ServiceSpec
from towpath.definitions.workflow import Step
from towpath.definitions.yaml_text import Location
from towpath.errors import suggest
from towpath.planning.plan import PlannedStep, Trigger, port_of, step_of

Complain = Callable[[Location, str], None]


@dataclass(eq=False)
class Vertex:
    """A step while it is being planned."""

    id: str
    at: Location
    written: Step
    spec: ServiceSpec | None = None
    """None if the service is unknown. Nothing more is then said about the step."""
    planned: PlannedStep | None = None
    ports: list[str] = field(default_factory=list)
    fewest_inputs: int = 0
    most_inputs: int | None = 0
    has_effects: bool = False
    alone: bool = False
    inputs: list[str] = field(default_factory=list)
    waits: set[str] = field(default_factory=set)
    looks_up: set[str] = field(default_factory=set)
    reads_from: set[str] = field(default_factory=set)
    """The writers that it waits for and whose files it may read."""
    waits_unasked: bool = False

    @property
    def handles(self) -> Trigger | None:
        when = (self.written.when or "").strip().lower()
        return "failure" if when == "failure" else "always" if when == "always" else None

    @property
    def builtin(self) -> str | None:
        """The name of its service, unless that is a user's own."""
        return self.spec.name if self.spec and self.spec.function else None

    @property
    def needs(self) -> set[str]:
        return self.waits | self.looks_up | set(map(step_of, self.inputs))


def step_ids(steps: list[Step], complain: Complain) -> list[str]:
    taken: dict[str, int] = {}
    for index, step in enumerate(steps):
        if step.id and taken.setdefault(step.id, index) != index:
            complain(("steps", index, "id"), f"Step {taken[step.id] + 1} already has the id '{step.id}'.")
    ids, counts = [], dict[str, int]()
    for index, step in enumerate(steps):
        name = service = step.id or step.uses.rpartition(":")[2].replace(".", "_")
        while taken.setdefault(name, index) != index:
            counts[service] = counts.get(service, 1) + 1
            name = f"{service}_{counts[service]}"
        ids.append(name)
    return ids


def wire(vertices: dict[str, Vertex], complain: Complain) -> list[Vertex]:
    """Fill in each step's inputs and waits, and return the steps with each after all that it needs."""
    above: Vertex | None = None
    effects: list[str] = []
    effects_awaited = False
    unhandled: list[str] = []
    for vertex in vertices.values():
        _take_rows(vertex, above, vertices, complain)
        if vertex.spec and vertex.spec.passes_rows and not (vertex.inputs or vertex.fewest_inputs):
            vertex.ports = []
        is_source = bool(vertex.ports) and not vertex.inputs and not vertex.has_effects
        if vertex.written.after is not None:
            vertex.waits = _known_steps(vertex, vertices, complain)
        elif vertex.handles:
            vertex.waits, unhandled = set(unhandled), []
        elif is_source:
            vertex.waits, vertex.waits_unasked, effects_awaited = set(effects), True, True
        elif above and not vertex.inputs and vertex.written.sources is None:
            vertex.waits = {above.id}
        if vertex.has_effects and not vertex.handles:
            # Earlier tasks have been waited for. Earlier writers stay, since their files may not be published yet.
            if effects_awaited:
                effects = [name for name in effects if (spec := vertices[name].spec) and spec.publishes]
            effects_awaited = False
            effects.append(vertex.id)
        unhandled.append(vertex.id)
        above = vertex
    return _in_order(vertices, complain)


def _known_steps(vertex: Vertex, vertices: dict[str, Vertex], complain: Complain) -> set[str]:
    for index, name in enumerate(vertex.written.after or ()):
        if name not in vertices:
            complain((*vertex.at, "after", index), unknown_step(name, vertices))
    return {name for name in vertex.written.after or () if name in vertices}


def unknown_step(name: str, vertices: dict[str, Vertex]) -> str:
    return f"There is no step '{name}'.{suggest(name, vertices, noun='steps')}"


def _take_rows(vertex: Vertex, above: Vertex | None, vertices: dict[str, Vertex], complain: Complain) -> None:
    sources, service = vertex.written.sources, vertex.written.uses
    if sources is not None:
        for index, port in enumerate(sources):
            if problem := _port_problem(port, vertices):
                complain((*vertex.at, "from", index), problem)
            else:
                vertex.inputs.append(port)
        fewest, most = vertex.fewest_inputs, vertex.most_inputs
        if vertex.spec and not fewest <= len(sources) <= (len(sources) if most is None else most):
            takes = f"{fewest} or more inputs" if most is None else f"{most} input{'s' * (most != 1)}"
            hint = " To only wait for a step, use `after`." if most == 0 else ""
            complain((*vertex.at, "from"), f"`{service}` takes {takes}, not {len(sources)}.{hint}")
    elif vertex.most_inputs == 0 or (above and not above.spec):
        return
    elif vertex.fewest_inputs > 1:
        names = ", ".join(vertex.spec.inputs) if vertex.spec else ""
        complain(vertex.at, f"`{service}` takes several inputs. Name their steps with `from: [{names}]`.")
    elif above and above.ports == [""]:
        vertex.inputs = [above.id]
    elif above and above.ports:
        ports = ", ".join(port_of(above.id, port) for port in above.ports)
        complain(vertex.at, f"The step above has several ports. Say which with `from`: {ports}.")
    elif vertex.fewest_inputs:
        reason = f"'{above.id}' above it gives none" if above else "it is the first step"
        own = above and above.planned and above.planned.code
        hint = "A function that gives rows says `-> pl.DataFrame`." if own else "Put `input` or `read` above it."
        complain(vertex.at, f"`{service}` needs rows, but {reason}. {hint} `from` names another step.")
    if vertex.inputs and vertex.handles == "failure":
        complain((*vertex.at, "when"), "A step that runs on failure cannot take rows: there may be none.")


def _port_problem(port: str, vertices: dict[str, Vertex]) -> str | None:
    step, _, name = port.partition(".")
    if step not in vertices:
        return unknown_step(step, vertices)
    ports = [port_of(step, each) for each in vertices[step].ports]
    if port in ports or not vertices[step].spec:
        return None
    if not ports:
        return f"The step '{step}' gives no rows. To only wait for it, use `after`."
    if not name:
        return f"The step '{step}' has several ports. Say which: {', '.join(ports)}."
    return f"The step '{step}' has no port '{name}'.{suggest(port, ports, noun='ports')}"


def _in_order(vertices: dict[str, Vertex], complain: Complain) -> list[Vertex]:
    graph = {vertex.id: sorted(vertex.needs) for vertex in vertices.values()}
    try:
        return [vertices[name] for name in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        cycle = error.args[1]
        complain(
            vertices[cycle[0]].at,
            f"These steps form a cycle: {' → '.join(cycle)}. A step without `from` or `after` follows the one above.",
        )
        return []
