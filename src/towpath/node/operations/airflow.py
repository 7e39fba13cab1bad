"""Exporting a workflow to Airflow. Towpath never calls Airflow."""

import os
import re
import time
from typing import Literal

from towpath.errors import Conflict, Invalid
from towpath.expressions import cron
from towpath.node.airflow.dag_file import dag_file, dag_id, teardown_name
from towpath.node.operation import Call, operation
from towpath.node.operations.ticks import ONE_SCHEDULER, has_own_cron
from towpath.planning.plan import Plan
from towpath.views.access import Role
from towpath.views.airflow import Dag, DagFile, DagOptions, Dags


@operation("GET /workflows/{name}/airflow", Role.VIEWER)
async def list_dags(call: Call, name: str) -> Dags:
    """The DAGs that its export has, and where Airflow shows them once it has the file."""
    ids: dict[Literal["run", "deploy", "stop"], str] = {"run": dag_id(name)}
    if _plan(call, name).is_deployment:
        ids = {"deploy": dag_id(name), "stop": dag_id(teardown_name(name))}
    airflow = _address()
    dags = [Dag(id=id, does=does, url=airflow and f"{airflow}/dags/{id}") for does, id in ids.items()]
    return Dags(dags=dags, has_own_cron=has_own_cron(call, name))


@operation("POST /workflows/{name}/airflow", Role.VIEWER)
async def export_dags(call: Call, name: str, body: DagOptions | None = None) -> DagFile:
    """A Python file for Airflow 3, whose DAGs run the workflow, or deploy and stop it, through this API."""
    plan, options = _plan(call, name), body or DagOptions()
    _check_callable(plan)
    cron.zone(options.timezone)
    if not re.fullmatch(r"[\w.-]{1,200}", options.connection):
        raise Invalid("The id of an Airflow connection has only letters, digits, dots, dashes and underscores.")
    if plan.is_deployment and call.node.library.find("workflow", teardown_name(name)):
        raise Conflict(f"The workflow '{teardown_name(name)}' has the name of the DAG that stops this one. Rename it.")
    note = None
    if has_own_cron(call, name):
        if options.cron:
            raise Conflict(ONE_SCHEDULER.format(name))
        note = "Towpath goes on firing its `cron` trigger, so the DAG has no schedule."
    elif options.cron:
        _check_schedule(plan, options.cron, options.timezone)
    text = dag_file(plan, call.node.library.get("workflow", name).model.description, options)
    # Airflow imports from its DAG folder, where a file named like a module would hide that.
    return DagFile(file=f"towpath_{name}.py", text=text, note=note)


def _plan(call: Call, name: str) -> Plan:
    return call.node.store.runs.plan(call.node.library.plan_id(name))


def _address() -> str | None:
    address = os.environ.get("TOWPATH_AIRFLOW_URL", "").strip().rstrip("/")
    if address and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", address):
        raise Conflict("TOWPATH_AIRFLOW_URL must be an address without a login, such as https://airflow.example.org.")
    return address or None


def _check_callable(plan: Plan) -> None:
    for step in (step for step, has_place in plan.inputs.items() if not has_place):
        raise Conflict(f"Airflow gives the step '{step}' no data. Give that step a `path` or a `resource`.")
    for name in (name for name, param in plan.params.items() if param.type == "file" and param.required):
        raise Conflict(f"Airflow cannot choose a file for the parameter '{name}'. Give it a default.")


def _check_schedule(plan: Plan, expression: str, timezone: str) -> None:
    if next(cron.ticks(expression, timezone, time.time()), None) is None:
        raise Invalid("This cron expression never fires.")
    if len(expression.split()) > 5:
        raise Invalid("Airflow's schedules have no seconds. Give five fields.")
    for name in (name for name, param in plan.params.items() if param.required):
        raise Conflict(f"Airflow's schedule gives the parameter '{name}' no value. Give it a default.")
