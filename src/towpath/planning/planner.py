"""Checking definitions against each other, and compiling a workflow to a plan."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from towpath.definitions.alert import Alert
from towpath.definitions.command import DIRECTIONS, EXISTING, RUNS_CODE
from towpath.definitions.document import Document, field_name
from towpath.definitions.fields import seconds
from towpath.definitions.format import Format
from towpath.definitions.kinds import Pool, Resource
from towpath.definitions.service import Service
from towpath.definitions.spec import ServiceSpec
from towpath.definitions.workflow import Workflow
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem, suggest
from towpath.expressions import lookups
from towpath.planning.attributes import message_mistakes
from towpath.planning.batches import add_collection, configure_collect
from towpath.planning.catalog import Catalog, builtin_services, interface_schemas, missing
from towpath.planning.commands import check_bindings
from towpath.planning.deployments import add_deployment
from towpath.planning.files import check_files, remote_resource
from towpath.planning.params import plan_param
from towpath.planning.plan import Plan, PlannedStep, Settings, SubWorkflow, port_of
from towpath.planning.realtime import add_realtime
from towpath.planning.scope import LookupScope, check_node_key
from towpath.planning.services import Implementation, defined_service, find_service
from towpath.planning.settings import SettingsChecker, parse_sql
from towpath.planning.stages import build_stages
from towpath.planning.state import configure_remembering
from towpath.planning.triggers import check_triggers, watched_by
from towpath.planning.wiring import Vertex, step_ids, wire

if TYPE_CHECKING:
    from towpath.planning.records import RecordSteps

MAX_NESTING = 20


class Planner:
    """Remembers its plans, so it must not outlive a change to its catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._plans: dict[Document, Plan] = {}
        self.under_way: list[str] = []

    def check(self, document: Document) -> set[tuple[str, str]]:
        """Raise its mistakes, or return the kind and name of each definition that it refers to."""
        model, problems = document.model, list(document.problems)
        if isinstance(model, Workflow):
            return {(kind, name) for kind, name, _ in self.plan(document).uses} | watched_by(model)
        if isinstance(model, Alert):
            problems += [document.problem(("message",), each) for each in message_mistakes(model.message or "")]
            # Not every instance table has a workflow of its name.
            covered = [("instances" if self.catalog.find("instances", n) else "workflow", n) for n in model.workflows]
            for index, key in enumerate(covered):
                if problem := missing(self.catalog, *key):
                    problems.append(document.problem(("workflows", index), problem))
        if isinstance(model, Resource):
            resource_settings(document, problems, lambda name: None)
        if isinstance(model, Format):
            from towpath.planning.formats import checked_format

            checked_format(document)
        if isinstance(model, Service) and not problems:
            defined_service(document)
        if problems:
            raise Invalid(*problems)
        return set(covered) if isinstance(model, Alert) else set()

    def survey(self, document: Document) -> tuple[list[Vertex], list[Problem]]:
        """A workflow's steps, wired as far as its mistakes allow, and those mistakes."""
        compilation = _Compilation(self, document)
        self.under_way.append(document.name)
        try:
            compilation.result()
        except Invalid as error:
            return list(compilation.vertices.values()), list(error.problems)
        finally:
            self.under_way.pop()
        return list(compilation.vertices.values()), []

    def plan(self, document: Document) -> Plan:
        if document not in self._plans:
            self.under_way.append(document.name)
            try:
                self._plans[document] = _Compilation(self, document).result()
            finally:
                self.under_way.pop()
        return self._plans[document]


def resource_settings(document: Document, problems: list[Problem], check_lookup: Callable[[str], None]) -> Settings:
    resource, schemas = document.model, interface_schemas()
    assert isinstance(resource, Resource)
    if resource.interface not in schemas:
        hint = suggest(resource.interface, schemas, noun="interfaces")
        problems.append(document.problem(("interface",), f"There is no interface '{resource.interface}'.{hint}"))
        return Settings()

    def check(name: str) -> None:
        check_node_key(name)  # Testing or watching it has no workflow's scope.
        check_lookup(name)

    checker = SettingsChecker(
        document, lambda at, text: problems.append(document.problem(at, text)), check, lambda name: Settings()
    )
    schema, written = schemas[resource.interface], resource.model_extra or {}
    settings = checker.check(written, {key: value for key, value in schema.items() if not key.startswith("x-")})
    if (choices := schema["x-one-of"]) and sum(written.get(key) is not None for key in choices) != 1:
        problems.append(document.problem(("interface",), f"Give exactly one of `{'` and `'.join(choices)}`."))
    for each in settings.bindings if resource.interface != "file" else ():
        by_a_run = any(not name.startswith("refs.") for name in lookups.names(each.text))
        if each.kind in ("value", "path") and by_a_run and not _takes_lookups(each.schema):
            why = "This cannot be looked up, or a run could lead the resource elsewhere. Only ${refs.NAME} can."
            problems.append(document.problem(tuple(each.location), why))
    settings.values["interface"] = resource.interface
    return settings


def _takes_lookups(schema: dict[str, Any]) -> bool:
    return any(each.get("lookups") for each in (schema, *schema.get("anyOf", ())))


class _Compilation:
    def __init__(self, planner: Planner, document: Document) -> None:
        assert isinstance(document.model, Workflow)
        self.planner, self.document, self.workflow = planner, document, document.model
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
        check_triggers(workflow, plan, self.planner.catalog, self.complain)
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
            if stage.pool and not (pool := self._use("pool", stage.pool)).version and isinstance(pool.model, Pool):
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

    def _use(self, kind: str, name: str) -> Document:
        if (found := self.planner.catalog.find(kind, name)) is None:
            raise Invalid(missing(self.planner.catalog, kind, name))
        self.uses[kind, name] = found.version
        return found

    def _check_pool(self, name: str | None, at: Location) -> None:
        try:
            if name:
                self._use("pool", name)
        except Invalid as error:
            self.complain(at, str(error))

    def _find_service(self, vertex: Vertex) -> None:
        uses = vertex.written.uses
        try:
            if uses not in self.services:
                self.services[uses] = find_service(uses, self.document, self.planner.catalog)
        except Invalid as error:
            self._blame((*vertex.at, "uses"), error)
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
                records.find_format(vertex, self.document, self._use)
            except Invalid as error:
                self._blame((*vertex.at, "with", "format"), error)
        return records

    def _blame(self, at: Location, error: Invalid) -> None:
        """A mistake in another definition keeps its own place."""
        self.problems += [p if p.file or p.field else self.document.problem(at, p.message) for p in error.problems]

    def _checker(self, vertex: Vertex, *at: str, items: bool = False) -> SettingsChecker:
        def check_lookup(name: str) -> None:
            self.scope.check(name, vertex, items=items)

        def find_resource(name: str) -> Settings:
            return resource_settings(self._use("resource", name), self.problems, check_lookup)

        return SettingsChecker(self.document, self.below(*vertex.at, "with", *at), check_lookup, find_resource)

    def _configure(self, vertex: Vertex, spec: ServiceSpec, planned: PlannedStep) -> None:
        step, checker = vertex.written, self._checker(vertex)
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
            self._only_for_admins((*vertex.at, "uses"), f"use `{spec.name}`")
        for key, schema in spec.settings.get("properties", {}).items():
            if given.get(key) is not None and isinstance(schema, dict) and schema.get(RUNS_CODE):
                self._only_for_admins((*vertex.at, "with", key), f"set `{key}`, since it can run code")
        if planned.awaits_approval:
            vertex.fewest_inputs, vertex.most_inputs = 0, 1
        elif calls:
            self._configure_call(vertex, planned)
        elif spec.function and spec.name in ("input", "output", "read", "write") and not misspelt_with:
            self._configure_place(vertex, spec.name, given)
        elif vertex.builtin == "collect" and not misspelt_with:
            configure_collect(vertex, given, self.complain)
        elif vertex.builtin == "stop":
            self._configure_stop(vertex, given.get("name"))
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

    def _only_for_admins(self, at: Location, doing: str) -> None:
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

    def _configure_place(self, vertex: Vertex, service: str, given: dict[str, object]) -> None:
        places = [key for key in ("path", "resource") if given.get(key) is not None]
        at = (*vertex.at, "with")
        self._check_overrides(vertex, service, given)
        if len(places) > 1:
            self.complain(at, "Give `path` or `resource`, not both.")
        elif service in ("read", "write") and not places:
            if all(key in builtin_services()[service].settings["properties"] for key in given):
                self.complain(at, f"`{service}` needs a `path` or a `resource`.")
        elif service in ("input", "output"):
            (self.plan.inputs if service == "input" else self.plan.outputs)[vertex.id] = bool(places)
            if self.workflow.mode == "task":
                self.complain((*vertex.at, "uses"), f"A task has no `{service}`. Leave out `mode: task`.")

    def _check_overrides(self, vertex: Vertex, service: str, given: dict[str, object]) -> None:
        name = remote_resource(vertex.planned).get("interface", "file")
        allowed = {"path", "resource", *interface_schemas()[name]["x-step-settings"]}
        if service in ("input", "output"):  # A caller may give a file instead.
            allowed.update(interface_schemas()["file"]["x-step-settings"])
        for key in given.keys() & builtin_services()[service].settings["properties"].keys() - allowed:
            self.complain((*vertex.at, "with", key), f"The interface `{name}` has no use for `{key}`. Leave it out.")

    def _configure_call(self, vertex: Vertex, planned: PlannedStep) -> None:
        values, at = planned.settings.values, (*vertex.at, "with")
        vertex.spec = vertex.spec if isinstance(name := values.get("name"), str) and "${" not in name else None
        child = self._child(str(name), (*at, "name")) if vertex.spec else None
        if child is None:
            vertex.spec = None
            return
        self.plan.children[str(name)] = child
        if child.admin_only:
            self._only_for_admins((*at, "name"), f"call '{name}', which has a step for admins only")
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
        checker = self._checker(vertex, "params", items=for_each is not None)
        checker.noun = "parameter"
        params = checker.check(vertex.written.settings.get("params") or {}, schema)
        needy = [name for name, has_place in child.inputs.items() if not has_place]
        if child.is_deployment:
            if for_each is not None:
                self.complain(
                    (*at, "for_each"), f"'{name}' keeps running, so it is deployed once. Use an instance table."
                )
            if needy:
                self.complain((*at, "name"), f"'{name}' is deployed, so its `input` needs a `path` or a `resource`.")
            planned.calls = SubWorkflow(child.workflow, params, None, {}, 1)
            vertex.fewest_inputs, vertex.most_inputs, vertex.ports, vertex.has_effects = 0, 0, [], True
            return
        if len(needy) > 1:
            self.complain(at, f"A sub-workflow takes one input, and '{child.workflow}' needs {', '.join(needy)}.")
        receiver = next(iter(needy or child.inputs), None)
        outputs = {"" if len(child.outputs) == 1 else name: name for name in child.outputs}
        takes_rows = [] if isinstance(for_each, dict) or receiver not in needy else [receiver]
        for end in (*takes_rows, *child.outputs):
            if end and child.step(end).settings.values.get("as_bytes"):
                what = f"'{end}' of '{name}' deals in bytes, and workflows pass each other rows."
                self.complain((*at, "name"), f"{what} Use `read` or `write` there, or `for_each` with files.")
        parallel = values.get("parallel", 4)
        if not isinstance(parallel, int):
            self.complain((*at, "parallel"), "This must be a whole number.")
        planned.calls = SubWorkflow(child.workflow, params, receiver, outputs, parallel)
        by_row, by_file = for_each in ("row", "rows"), isinstance(for_each, dict)
        vertex.fewest_inputs = int(by_row or (bool(needy) and not by_file))
        vertex.most_inputs = int(by_row or (bool(receiver) and not by_file))
        vertex.ports, vertex.has_effects = list(outputs), True

    def _configure_stop(self, vertex: Vertex, name: object) -> None:
        at, vertex.alone = (*vertex.at, "with", "name"), True
        if isinstance(name, str) and (child := self._child(name, at)) and not child.deployments():
            self.complain(at, f"Nothing in '{name}' keeps running, so there is nothing to stop.")

    def _child(self, name: str, at: Location) -> Plan | None:
        callers = self.planner.under_way
        if name in callers:
            self.complain(at, f"These workflows form a cycle: {' → '.join([*callers[callers.index(name) :], name])}.")
        elif len(callers) > MAX_NESTING:
            self.complain(at, f"Workflows may nest {MAX_NESTING} levels deep.")
        else:
            try:
                return self.planner.plan(self._use("workflow", name))
            except Invalid as error:
                self._blame(at, error)
        return None
