"""A workflow's parameters: from their declaration, and from what a caller gives."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any

from towpath.definitions.document import field_name
from towpath.definitions.workflow import Param
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem, suggest
from towpath.planning.conform import Conformer, Schema, violations
from towpath.planning.plan import PlannedParam

_SCHEMAS: dict[str, Schema] = {
    "date": {"type": "string", "format": "date"},
    "file": {"type": "string", "minLength": 1},
    "list": {"type": "array"},
}


def _schema(type_name: str, choices: list[str]) -> Schema:
    return {"type": "string", "enum": choices} if choices else _SCHEMAS.get(type_name, {"type": type_name})


def check_answer(answer: str, type_name: str, choices: list[str]) -> str | None:
    """What is wrong with a value that was typed at a prompt."""
    messages: list[str] = []
    _value(answer, PlannedParam(type_name, _schema(type_name, choices), True), lambda _, text: messages.append(text))
    return next(iter(messages), None)


def plan_param(param: Param, base: str, complain: Callable[[Location, str], None]) -> PlannedParam:
    schema = _schema(param.type, param.choices)
    if param.json_schema:
        try:
            violations(None, param.json_schema)
            schema = param.json_schema | schema
        except ValueError as error:
            complain(("schema",), f"This is not a usable JSON Schema: {str(error).splitlines()[0]}")
    planned = PlannedParam(param.type, schema, param.required, None, param.description)
    if param.default is not None:
        planned.default = _value(param.default, planned, lambda at, text: complain(("default", *at), text))
        if param.type == "file" and isinstance(planned.default, str):
            planned.default = os.path.join(base, planned.default)
    return planned


def bind_params(declared: Mapping[str, PlannedParam], given: Mapping[str, Any]) -> dict[str, Any]:
    problems: list[Problem] = []

    def complain(at: Location, message: str) -> None:
        problems.append(Problem(message, field_name(("params", *at))))

    for name in given.keys() - declared.keys():
        complain((name,), f"There is no parameter '{name}'.{suggest(name, declared, noun='parameters')}")
    values = {}
    for name, param in declared.items():
        if given.get(name) is not None:
            values[name] = _value(given[name], param, complain, (name,))
        elif param.required:
            complain((name,), f"This {param.type} is required. On the command line, add -p {name}=VALUE.")
        else:
            values[name] = param.default
    if problems:
        raise Invalid(*problems)
    return values


def _value(value: Any, param: PlannedParam, complain: Callable[[Location, str], None], at: Location = ()) -> Any:
    if isinstance(value, str) and param.type in ("object", "list"):
        if param.type == "list" and not value.lstrip().startswith("["):
            value = [item.strip() for item in value.split(",") if item.strip()]
        else:
            try:
                value = json.loads(value)
            except (ValueError, RecursionError):
                complain(at, f"This must be JSON for a {param.type}.")
                return value
    found: list[tuple[Location, str]] = []
    value = Conformer(lambda where, message: found.append((where, message))).conform(value, param.schema)
    if not found and param.type in ("object", "list"):
        found = violations(value, param.schema)
    for where, message in found:
        complain((*at, *where), message)
    return value
