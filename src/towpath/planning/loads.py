"""Steps that use `load`: what their settings must keep to, the limits that they wait for, and the stage behind them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from pydantic import ValidationError

from towpath.definitions.load import JOURNAL, PARALLEL, LoadKeys
from towpath.definitions.yaml_text import Location
from towpath.planning.plan import Plan, PlannedStep, Settings, Stage
from towpath.planning.wiring import Complain, Vertex

CLOSING = "close:"
"""The stage that leaves DuckDB files to other programs. No step can have this id."""


def unfit_database(name: str, resource: Mapping[str, Any], *, designers_sql: bool) -> str | None:
    """Why a resource, given with its `interface`, cannot take a load. `designers_sql`: no admin wrote its SQL."""
    if resource["interface"] not in ("duckdb", "postgres"):
        return f"'{name}' has the interface `{resource['interface']}`. Loads run in `duckdb` and `postgres`."
    if resource.get("table") or resource.get("query"):
        return f"'{name}' opens only a `table` or a `query`. Loads need a resource for the database, without those."
    if designers_sql and resource["interface"] == "postgres" and resource.get("designer_sql") is not True:
        return (
            f"Only an admin may write SQL for '{name}', as it can do whatever that resource's user can."
            " An admin can allow it there with `designer_sql: true`."
        )
    return None


def add_loads(plan: Plan, ordered: list[Vertex], complain: Complain, *, by_designer: bool) -> None:
    stage_of = {step.id: stage for stage in plan.stages for step in stage.steps}
    loading = {vertex.id: vertex for vertex in ordered if vertex.builtin == "load"}
    files: dict[str, tuple[PlannedStep, int]] = {}
    for vertex in loading.values():
        assert vertex.planned
        planned, written = vertex.planned.settings.values["loads"], vertex.written.settings["loads"]
        written = written if isinstance(written, list) else [written]
        if not planned:
            complain((*vertex.at, "with", "loads"), "Give at least one load.")
        seen: set[tuple[str, ...]] = set()
        limits: dict[str, int] = {}
        for index, (load, name) in enumerate(zip(planned, (each["database"] for each in written), strict=True)):
            at, database = (*vertex.at, "with", "loads", index), load["database"]
            _check(load | {"resource": written[index].get("resource")}, name, at, complain, by_designer)
            table = f"{name}.{load.get('schema') or database.get('schema') or ''}.{load['table']}".replace("..", ".")
            if (identity := (table.lower(), load.get("name") or load["table"])) in seen:
                complain(at, "An earlier load of this table has the same `name`. Give each its own.")
            seen.add(identity)
            if index == len(planned) - 1 and len({each[0] for each in seen}) == 1:
                limits[f"the table '{table.lower()}'"] = 1
            size = database.get("parallel")
            limits[f"the database '{name}'"] = size if isinstance(size, int) else PARALLEL
            if database["interface"] == "duckdb":
                files.setdefault(name, (vertex.planned, index))
        # Everyone takes them in the same order. A step that waits for its table holds no slot of the database.
        stage_of[vertex.id].limits = sorted(limits.items(), reverse=True)
    if not files:
        return
    for name in {name for vertex in ordered if vertex.id not in loading for name in vertex.needs} & loading.keys():
        stage_of[name].steps[0].settings.values["then_close"] = True
    plan.stages.append(Stage(CLOSING, [_closing(list(files.values()))], after=sorted(loading), on="always"))


def _check(load: dict[str, Any], name: str, at: Location, complain: Complain, by_designer: bool) -> None:
    has_sql = any(each.get("sql") for each in (load, *load.get("checks", ())))
    if problem := unfit_database(name, load["database"], designers_sql=by_designer and has_sql):
        complain((*at, "database"), problem)
    if not load["table"] or load["table"].lower().startswith("towpath_"):
        complain((*at, "table"), f"A table needs a name that does not start with towpath_, as {JOURNAL} does.")
    try:
        LoadKeys.model_validate({key: load[key] for key in load.keys() & LoadKeys.model_fields.keys()})
    except ValidationError as error:
        for each in error.errors():
            complain((*at, *each["loc"]), each["msg"].removeprefix("Value error, ") + ".")


def _closing(places: list[tuple[PlannedStep, int]]) -> PlannedStep:
    settings = Settings({"databases": [step.settings.values["loads"][index]["database"] for step, index in places]})
    for number, (step, index) in enumerate(places):
        settings.bindings += [
            replace(each, location=["databases", number, *each.location[3:]])
            for each in step.settings.bindings
            if each.location[:3] == ["loads", index, "database"]
        ]
    return PlannedStep(CLOSING, "load", "towpath.services.load:close", places[0][0].base, settings)
