"""Compiling one workflow to a plan."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from towpath.definitions.command import DIRECTIONS, EXISTING, RUNS_CODE
from towpath.definitions.document import Document, field_name
from towpath.definitions.fields import seconds
from towpath.definitions.kinds import Pool
from towpath.definitions.spec import ServiceSpec
from towpath.definitions.workflow import Workflow
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, suggest
from towpath.expressions import lookups
from towpath.planning.batches import add_collection, configure_collect
from towpath.planning.calls import configure_call, configure_stop
from towpath.planning.catalog import Consulted, missing
from towpath.planning.commands import check_bindings
from towpath.planning.deployments import add_deployment
from towpath.planning.files import check_files
from towpath.planning.params import plan_param
from towpath.planning.places import configure_place
from towpath.planning.plan import Plan, PlannedStep, Settings, port_of
from towpath.planning.realtime import add_realtime
from towpath.planning.resources import resource_settings
from towpath.planning.scope import LookupScope
from towpath.planning.services import Implementation, find_service
from towpath.planning.settings import SettingsChecker, parse_sql
from towpath.planning.stages import build_stages
from towpath.planning.state import configure_remembering
from towpath.planning.triggers import check_triggers
from towpath.planning.wiring import Vertex, step_ids, wire

if TYPE_CHECKING:
    from towpath.planning.planner import Planner
    from towpath.planning.records import RecordSteps


class Compilation:
    def __init__(self, planner: "Planner", document: Document) -> None:
        assert isinstance(document.model, Workflow)
        self.planner, self.document, self.workflow = planner, document, document.model
        self.catalog = Consulted(planner.catalog)
        self.called: dict[Document, Plan] = {}
        """The workflows that it calls or stops."""
        self.problems = list(document.problems)
        self.plan = Plan(self.workflow.name, [], {}, document.version)
        self.uses: dict[tuple[str, str], int | None] = {}
        self.services: dict[str, Implementation | None] = {}
        steps = self.workflow.steps
        self.vertices = {
            name: Vertex(name, ("steps", index), steps[index])
            for index, name in enumerate(step_ids(steps, self.complain))
        }
        self.scope = LookupScope(self.plan.params, self.vertices)

    def complain(self, at: Location, message: str) -> None:
        self.problems.append(self.document.problem(at, message))

    def below(self, *prefix: str | int) -> Callable[[Location, str], None]:
        return lambda at, message: self.complain((*prefix, *at), message)

    def result(self) -> Plan:
        plan, workflow = self.plan, self.workflow
        for name, param in workflow.params.items():
            plan.params[name] = plan_param(param, self.document.base, self.below("params", name))
        self._check_pool(workflow.pool, ("pool",))
        for vertex in self.vertices.values():
            self._find_service(vertex)
        records = self._find_formats()
        for vertex in self.vertices.values():
            if vertex.spec and vertex.planned:
                self._configure(vertex, vertex.spec, vertex.planned)
        if records:
            records.configure()
        ordered = wire(self.vertices, self.complain)
        if records:
            records.connect(ordered)
        check_triggers(workflow, plan, self.catalog, self.complain)
        add_realtime(plan, workflow, ordered, self.complain, by_designer=bool(self.document.root))
        self._raise_problems()
        connected = {port for vertex in ordered for port in vertex.inputs}
        for vertex in ordered:
            assert vertex.planned
            vertex.planned.inputs, vertex.planned.outputs = vertex.inputs, vertex.ports
            if len(vertex.ports) > 1 and not vertex.planned.calls:
                discard = vertex.planned.settings.values.get("discard", ())
                for port in (port for port in vertex.ports if port_of(vertex.id, port) not in connected):
                    (vertex.planned.discarded if port in discard else vertex.planned.unconnected).append(port)
        plan.stages = build_stages(ordered, workflow.pool)
        for stage in plan.stages:
            if stage.pool and not (pool := self.use("pool", stage.pool)).version and isinstance(pool.model, Pool):
                stage.own_slots = pool.model.slots
        check_files(ordered, plan.stages, self.complain)
        add_collection(plan, ordered, self.complain)
        self._raise_problems()
        read_again = set().union(*(vertex.reads_from for vertex in ordered))
        for vertex in ordered:
            assert vertex.planned
            vertex.planned.looks_up = sorted(vertex.looks_up | vertex.reads_from)
            vertex.planned.is_read_again = vertex.id in read_again
        stage_of = {step.id: stage.id for stage in plan.stages for step in stage.steps}
        plan.steps = {name: stage_of[name] for name in self.vertices}
        add_deployment(plan, ordered, self.complain)
        if any(vertex.builtin == "load" for vertex in ordered):
            from towpath.planning.loads import add_loads

            # A schedule's workflow has many authors, and the SQL of each was checked with its entity.
            of_entities = (workflow.generated_from or "").startswith("schedule/")
            add_loads(plan, ordered, self.complain, by_designer=bool(self.document.root) and not of_entities)
        if plan.is_deployment and workflow.triggers:
            advice = "To deploy it on a trigger, make it the member of a group that has the trigger."
            self.complain(("triggers",), f"It keeps running once it is deployed, so nothing triggers it. {advice}")
        self._raise_problems()
        plan.secrets = sorted(self.scope.secrets.union(*(child.secrets for child in plan.children.values())))
        plan.refs = sorted(self.scope.refs.union(*(child.refs for child in plan.children.values())))
        plan.uses = [(kind, name, version) for (kind, name), version in sorted(self.uses.items())]
        plan.timeout = seconds(workflow.timeout) if workflow.timeout else None
        plan.deadline = seconds(workflow.deadline) if workflow.deadline else None
        plan.designer = self.document.author if self.document.root else None
        plan.concurrency, plan.priority, plan.worker = workflow.concurrency, workflow.priority, workflow.worker
        return plan

    def _raise_problems(self) -> None:
        if self.problems or not all(vertex.spec for vertex in self.vertices.values()):
            raise Invalid(*sorted(dict.fromkeys(self.problems), key=lambda each: (each.file, each.line or 0)))

    def use(self, kind: str, name: str) -> Document:
        if (found := self.catalog.find(kind, name)) is None:
            raise Invalid(missing(self.catalog, kind, name))
        self.uses[kind, name] = found.version
        return found

    def _check_pool(self, name: str | None, at: Location) -> None:
        try:
            if name:
                self.use("pool", name)
        except Invalid as error:
            self.complain(at, str(error))

    def _find_service(self, vertex: Vertex) -> None:
        uses = vertex.written.uses
        try:
            if uses not in self.services:
                self.services[uses] = find_service(uses, self.document, self.catalog)
        except Invalid as error:
            self.blame((*vertex.at, "uses"), error)
        if not (service := self.services.get(uses)):
            return
        vertex.spec = spec = service.spec
        vertex.planned = PlannedStep(vertex.id, spec.name, service.function, self.document.base, Settings())
        vertex.planned.real_runs_only = service.real_runs_only
        if service.definition:
            self.uses["service", uses] = service.definition.version
        if code := service.code:
            self.plan.code[code.digest] = code
            vertex.planned.code, vertex.planned.fingerprint = code.digest, spec.fingerprint
        for binding in service.fixed.bindings if service.fixed else ():
            for name in lookups.names(binding.text):
                self.scope.check(name, vertex, items=False)

    def _find_formats(self) -> "RecordSteps | None":
        if not (users := [vertex for vertex in self.vertices.values() if vertex.builtin in ("decode", "encode")]):
            return None
        from towpath.planning.records import RecordSteps

        records = RecordSteps(self.vertices, self.complain)
        for vertex in users:
            try:
                records.find_format(vertex, self.document, self.use)
            except Invalid as error:
                self.blame((*vertex.at, "with", "format"), error)
        return records

    def blame(self, at: Location, error: Invalid) -> None:
        """A mistake in another definition keeps its own place."""
        self.problems += [p if p.file or p.field else self.document.problem(at, p.message) for p in error.problems]

    def checker(self, vertex: Vertex, *at: str, items: bool = False) -> SettingsChecker:
        def check_lookup(name: str) -> None:
            self.scope.check(name, vertex, items=items)

        def find_resource(name: str) -> Settings:
            return resource_settings(self.use("resource", name), self.problems, check_lookup)

        return SettingsChecker(self.document, self.below(*vertex.at, "with", *at), check_lookup, find_resource)

    def _configure(self, vertex: Vertex, spec: ServiceSpec, planned: PlannedStep) -> None:
        step, checker = vertex.written, self.checker(vertex)
        calls = bool(spec.function) and spec.name == "workflow"
        given = {key: value for key, value in step.settings.items() if not (calls and key == "params")}
        given |= self._bound(vertex, spec)
        own_field = field_name(vertex.at) + "."
        watched = {trigger.change for trigger in self.workflow.triggers if trigger.change}
        if step.uses in ("input", "collect") and len(watched) == 1 and not given.keys() & {"path", "resource"}:
            given["resource"] = watched.pop()
        misspelt_with = not step.settings and any(each.field.startswith(own_field) for each in self.document.problems)
        planned.settings = checker.check(given, {} if misspelt_with else spec.settings)
        planned.reject, planned.publishes = step.on_error == "reject", spec.publishes
        planned.rowwise, planned.worker = spec.rowwise, step.worker
        planned.reports = spec.reports
        planned.keeps_state = spec.keeps_state is True or given.get(spec.keeps_state or "") is not None
        if step.when is not None and not vertex.handles:
            try:
                planned.when = parse_sql(step.when, "sql-condition", (), checker.public_lookup, columns=False)
            except Invalid as error:
                self.complain((*vertex.at, "when"), f"{error} `when` also takes `failure` and `always`.")
        self._check_pool(step.pool, (*vertex.at, "pool"))
        vertex.fewest_inputs, vertex.most_inputs = len(spec.inputs), None if spec.variadic else len(spec.inputs)
        vertex.has_effects, vertex.ports = spec.has_effects, self._ports(vertex, spec, planned.settings)
        own_rules = step.retries or step.timeout or step.pool or step.worker
        planned.awaits_approval = bool(spec.function) and spec.name == "approve"
        vertex.alone = bool(own_rules or calls or planned.awaits_approval or not (spec.function or spec.rowwise))
        if spec.binds:
            check_bindings(planned.settings, self.below(*vertex.at, "with"))
            vertex.has_effects |= bool(given.get("outputs"))
            vertex.alone, planned.real_runs_only = True, vertex.has_effects
            if spec.settings["properties"].get(EXISTING) and planned.settings.values.get(EXISTING):
                if planned.settings.values[EXISTING] is not True:
                    self.complain((*vertex.at, "with", EXISTING), "This cannot be looked up. Use `when` for that.")
                planned.skipped_because = "It uses existing infrastructure."
        if spec.keeps_running:
            vertex.alone = planned.real_runs_only = True
        if service := self.services[step.uses]:
            planned.settings = service.with_fixed(planned.settings)
        if spec.admin_only:
            self.only_for_admins((*vertex.at, "uses"), f"use `{spec.name}`")
        for key, schema in spec.settings.get("properties", {}).items():
            if given.get(key) is not None and isinstance(schema, dict) and schema.get(RUNS_CODE):
                self.only_for_admins((*vertex.at, "with", key), f"set `{key}`, since it can run code")
        if planned.awaits_approval:
            vertex.fewest_inputs, vertex.most_inputs = 0, 1
        elif calls:
            configure_call(self, vertex, planned)
        elif spec.function and spec.name in ("input", "output", "read", "write") and not misspelt_with:
            configure_place(self, vertex, spec.name, given)
        elif vertex.builtin == "collect" and not misspelt_with:
            configure_collect(vertex, given, self.complain)
        elif vertex.builtin == "stop":
            configure_stop(self, vertex, given.get("name"))
        elif vertex.builtin in ("deduplicate", "sessions"):
            configure_remembering(vertex, given, self.complain)

    def _bound(self, vertex: Vertex, spec: ServiceSpec) -> dict[str, Any]:
        """A command's resources may stand beside `with` as well as in it."""
        bound = {key: value for key in DIRECTIONS if (value := getattr(vertex.written, key)) is not None}
        for key in bound:
            if not (spec.binds and key in spec.settings["properties"]):
                self.complain(
                    (*vertex.at, key), f"`{spec.name}` has no `{key}`. `from` names the steps whose rows it takes."
                )
            elif key in vertex.written.settings:
                self.complain((*vertex.at, key), f"`{key}` stands in `with` too. Keep one of the two.")
        return bound if spec.binds else {}

    def only_for_admins(self, at: Location, doing: str) -> None:
        self.plan.admin_only = True
        if self.document.root:
            self.complain(at, f"Only an admin's workflow may {doing}.")

    def _ports(self, vertex: Vertex, spec: ServiceSpec, settings: Settings) -> list[str]:
        if not spec.ports_from:
            return list(spec.outputs)
        named = settings.values.get(spec.ports_from)
        ports = [*(named if isinstance(named, dict | list) else ()), *spec.outputs]
        complain = self.below(*vertex.at, "with")
        if isinstance(named, dict):
            for name in named.keys() & {"", *spec.outputs}:
                complain((spec.ports_from, name), f"The port name '{name}' is reserved. Choose another.")
        discard = settings.values.get("discard")
        for index, name in enumerate(discard if isinstance(discard, list) else ()):
            if name not in ports:
                complain(("discard", index), f"There is no port '{name}'.{suggest(str(name), ports, noun='ports')}")
        return ports
