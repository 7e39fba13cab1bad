"""The text of the file. Pure. Whatever a user wrote enters it only through `repr`, and never in a comment."""

import re
from importlib.resources import files
from typing import Any

from towpath.planning.plan import Plan, PlannedParam
from towpath.views.airflow import DagOptions

_HEAD = '"""Airflow 3 DAGs for a Towpath workflow, written by `towpath export airflow`. The DAGs are at the end."""\n'
_DESCRIPTION_LENGTH = 2000
"""That of Airflow's column."""


def dag_id(name: str) -> str:
    """Airflow takes other letters than ASCII, but its tasks then fail to report. No workflow's name has a dot."""
    return name if name.isascii() else f"xn.{name.encode('punycode').decode()}"


def teardown_name(workflow: str) -> str:
    return f"{workflow}_teardown"


def dag_file(plan: Plan, description: str, options: DagOptions) -> str:
    name, target = plan.workflow, f"workflow={plan.workflow!r}, conn_id={options.connection!r}"
    schedule = f"CronTriggerTimetable({options.cron!r}, timezone={options.timezone!r})" if options.cron else "None"
    # Only an admin may name a file on the node, so those keep their defaults.
    params = [f"{key!r}: {_param(each)}" for key, each in plan.params.items() if each.type != "file"]
    if plan.is_deployment:
        stop = f"FindDeployment(task_id='find', {target}) >> StopDeployment(\n        task_id='stop', {target}\n    )"
        dags = [
            _dag(name, description, schedule, params, f"DeployWorkflow(task_id='deploy', {target})"),
            _dag(teardown_name(name), f"Stops {name}.", "None", [], stop),
        ]
    else:
        run = f"RunWorkflow(task_id='run', {target}, timezone={options.timezone!r})"
        dags = [_dag(name, description, schedule, params, run)]
    return "\n\n".join([_HEAD + _operators(), *dags])


def _operators() -> str:
    """Without their docstring, and what they say to Towpath's own linters."""
    source = files(__package__).joinpath("template/operators.py").read_text(encoding="utf-8")
    return re.sub(r"  # noqa.*", "", source.split("\n", 2)[2])


def _dag(name: str, description: str, schedule: str, params: list[str], tasks: str) -> str:
    listed = "".join(f"\n        {each}," for each in params)
    return f"""with DAG(
    {dag_id(name)!r},
    dag_display_name={name!r},
    description={description[:_DESCRIPTION_LENGTH] or None!r},
    schedule={schedule},
    catchup=False,
    tags=['towpath'],
    params={{{listed and listed + chr(10) + "    "}}},
):
    {tasks}
"""


def _param(param: PlannedParam) -> str:
    """A user's own JSON Schema stays in Towpath, which checks it: Airflow would fetch whatever its `$ref` names."""
    keys = ("type",) if param.type in ("list", "object") else ("type", "enum", "format")
    given: dict[str, Any] = {key: param.schema[key] for key in keys if key in param.schema}
    if not param.required:
        exact = ["string"] if param.type == "number" and isinstance(param.default, str) else []  # Such as 1.10.
        # Airflow's form lets a field stay empty only if it may be null.
        given = {"default": param.default, **given, "type": [given["type"], *exact, "null"]}
        given |= {"enum": [*given["enum"], None]} if "enum" in given else {}
    given |= {"description": param.description} if param.description else {}
    return f"Param({', '.join(f'{key}={value!r}' for key, value in given.items())})"
