"""A plan: a graph of stages, with everything that a run needs pinned inside it."""

from typing import Any, Literal

from towpath.jobs import Code, Location, Message, Sql

Trigger = Literal["success", "failure", "always"]
DEPLOYED = "deployed:"
"""The stage of a deployment that lasts until it is stopped. No step can have this id."""


class Binding(Message):
    """A setting that gets its value as its stage starts."""

    location: Location
    kind: Literal["value", "path", "remote-path", "secret"]
    text: str
    schema: dict[str, Any] = {}
    base: str = ""
    root: str | None = None


class Settings(Message):
    values: dict[str, Any] = {}
    bindings: list[Binding] = []
    sql: list[Sql] = []


class PlannedParam(Message):
    type: str
    schema: dict[str, Any]
    required: bool
    default: Any = None
    description: str = ""


class SubWorkflow(Message):
    name: str
    params: Settings
    input: str | None
    """The `input` step that gets this step's rows or files."""
    outputs: dict[str, str]
    """This step's ports, and the `output` step behind each."""
    parallel: int


class PlannedStep(Message):
    id: str
    service: str
    function: str
    base: str
    settings: Settings
    code: str | None = None
    fingerprint: str = ""
    when: Sql | None = None
    inputs: list[str] = []
    looks_up: list[str] = []
    """The steps whose attributes or files it needs."""
    outputs: list[str] = []
    unconnected: list[str] = []
    discarded: list[str] = []
    reject: bool = False
    publishes: bool = False
    is_read_again: bool = False
    calls: SubWorkflow | None = None
    awaits_approval: bool = False
    keeps_state: bool = False
    rowwise: bool = False
    reports: list[str] = []
    statics: dict[str, str] = {}
    """The look-ups that the planner could answer."""
    real_runs_only: bool = False
    """It acts on another system, so previews and dry runs leave it out."""
    skipped_because: str | None = None
    worker: str | None = None


class Stage(Message):
    id: str
    steps: list[PlannedStep] = []
    publishes: list[str] = []
    """A stage without steps publishes what these stages have staged."""
    after: list[str] = []
    on: Trigger = "success"
    imports: dict[str, str] = {}
    """Ports of earlier stages, and the stage of each."""
    exports: list[str] = []
    retries: int = 0
    retry_delay: float = 1.0
    timeout: float | None = None
    pool: str | None = None
    own_slots: int | None = None
    """The size of a pool that is not stored, and so cannot change."""
    limits: list[tuple[str, int]] = []
    """It takes a slot of each, after its pool's and in this order: what is limited, in words, and how many it has."""
    warn_after: float | None = None
    first: bool = False
    """It runs at once, even while its run waits for a turn."""
    endless: bool = False
    """It runs until the run is stopped. What follows it starts once it is healthy."""
    undoes: str | None = None
    """It is skipped unless that stage has started."""


class Plan(Message):
    workflow: str
    stages: list[Stage]
    """Each comes after all that it waits for."""
    steps: dict[str, str]
    """The stage of each step, in the order in which the steps were written."""
    version: int | None = None
    params: dict[str, PlannedParam] = {}
    inputs: dict[str, bool] = {}
    """The `input` steps, and whether each has a place of its own."""
    outputs: dict[str, bool] = {}
    secrets: list[str] = []
    code: dict[str, Code] = {}
    children: "dict[str, Plan]" = {}
    uses: list[tuple[str, str, int | None]] = []
    """The kind, name and version of every definition that went into it."""
    timeout: float | None = None
    deadline: float | None = None
    designer: str | None = None
    """Who wrote it, unless that was an admin. Several are joined as in a version's author."""
    admin_only: bool = False
    """It has a step that only an admin may use."""
    concurrency: int | None = None
    priority: int = 0
    worker: str | None = None
    under_test: bool = False
    is_deployment: bool = False
    collects: str | None = None
    """Its `collect` step. A run of it starts one more run for each file."""
    realtime: str | None = None
    """Its `listen` or `subscribe` step, which is also the id of the stage that serves."""
    refs: list[str] = []
    """The external references that it looks up."""

    def step(self, name: str) -> PlannedStep:
        return next(step for stage in self.stages for step in stage.steps if step.id == name)

    def family(self) -> "list[Plan]":
        """Itself and every workflow that it calls, however deep."""
        return [self, *(each for child in self.children.values() for each in child.family())]

    def deployments(self) -> list[str]:
        """The workflows that keep running once this one is started, in the order of its stages."""
        if self.is_deployment:
            return [self.workflow]
        called = (self.children[step.calls.name] for stage in self.stages for step in stage.steps if step.calls)
        return list(dict.fromkeys(name for child in called for name in child.deployments()))


def step_of(port: str) -> str:
    return port.partition(".")[0]


def port_of(step: str, name: str) -> str:
    return f"{step}.{name}" if name else step


def export_what_is_imported(stages: list[Stage]) -> None:
    for stage in stages:
        stage.exports = sorted({p for other in stages for p, source in other.imports.items() if source == stage.id})
