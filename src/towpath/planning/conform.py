"""Fitting a value to a JSON Schema: unquoted YAML and command-line text get the type that the schema asks for."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any

from towpath.definitions.yaml_text import Location, as_typed, plain_value
from towpath.errors import suggest

Schema = dict[str, Any]

_NUMBER = re.compile(r"[+-]?([0-9]{1,40}(\.[0-9]{0,40})?|\.[0-9]{1,40})([eE][+-]?[0-9]{1,2})?")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NOUNS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping of keys to values",
    "null": "empty",
}
_HANDLED_HERE = {"type", "enum", "const", "properties", "additionalProperties", "required", "items", "anyOf"}
_ANNOTATIONS = {"description", "default", "format", "title", "examples", "deprecated"}
_MISFIT = object()


def _as_type(value: Any, wanted: str | None) -> Any:
    if wanted is None or wanted == _type_of(value) or (wanted, _type_of(value)) == ("number", "integer"):
        return value
    if isinstance(value, str):
        text = value.strip()
        if wanted == "boolean":
            return _BOOLEANS.get(text.lower(), _MISFIT)
        if wanted == "integer" and re.fullmatch(r"[+-]?[0-9]{1,18}", text):
            return int(text)
        if wanted == "number" and _NUMBER.fullmatch(text):
            # It stays text if a float would lose digits; pydantic and the SQL binder both read that exactly.
            return plain_value(text)
    if wanted == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str | int | float):
        return as_typed(value) if wanted == "string" else [value] if wanted == "array" else _MISFIT
    return _MISFIT


def _type_of(value: Any) -> str:
    names = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}
    return names.get(type(value), "null")


def _branches(schema: Schema) -> list[Schema]:
    if isinstance(schema.get("type"), list):
        return [schema | {"type": name} for name in schema["type"]]
    return [branch for each in schema["anyOf"] for branch in _branches(each)] if "anyOf" in schema else [schema]


class Conformer:
    """No message quotes a value, since values may come from cells."""

    noun = "key"

    def __init__(self, complain: Callable[[Location, str], None]) -> None:
        self.complain = complain

    def conform(self, value: Any, schema: Schema | bool, at: Location = ()) -> Any:
        branches = _branches(schema) if isinstance(schema, dict) else [{}]
        possible = [branch for branch in branches if _as_type(value, branch.get("type")) is not _MISFIT]
        if not possible:
            wanted = dict.fromkeys(_NOUNS.get(each["type"], "") for each in branches if each["type"] != "null")
            self.complain(at, f"This must be {' or '.join(wanted) or 'empty'}.")
            return value
        branch = min(possible, key=lambda each: _distance(value, each))
        value = _as_type(value, branch.get("type"))
        if isinstance(value, dict):
            value = self._mapping(value, branch, at)
        elif isinstance(value, list):
            value = [self.conform(item, branch.get("items", {}), (*at, n)) for n, item in enumerate(value)]
        else:
            value = self.scalar(value, branch, at)
        self._constraints(value, branch, at)
        return value

    def scalar(self, value: Any, schema: Schema, at: Location) -> Any:
        allowed = _allowed(schema)
        if allowed and value not in allowed:
            self.complain(at, "This is not one of the choices." + suggest(str(value), map(str, allowed)))
        elif schema.get("format") == "date" and isinstance(value, str):
            try:
                return date.fromisoformat(value.strip()).isoformat()
            except ValueError:
                self.complain(at, "This must be a date such as 2027-01-31.")
        return value

    def _mapping(self, value: dict[str, Any], schema: Schema, at: Location) -> dict[str, Any]:
        known, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        result, hints = {}, ""
        for key, item in value.items():
            if key in known or others is not False:
                result[key] = self.conform(item, known.get(key, others), (*at, key))
            else:
                hints += (hint := suggest(key, known, noun=f"{self.noun}s"))
                self.complain((*at, key), f"There is no {self.noun} '{key}'.{hint}")
        for key in schema.get("required", ()):
            if key not in value and f"Did you mean '{key}'" not in hints:
                about = known.get(key, {}).get("description", "")
                self.complain(at, f"The {self.noun} '{key}' is required. {about}".strip())
        return result

    def _constraints(self, value: Any, schema: Schema, at: Location) -> None:
        rest = {key: schema[key] for key in schema.keys() - _HANDLED_HERE - _ANNOTATIONS}
        if rest and not any("$ref" in key for key in rest):
            inexact = float(value) if schema.get("type") == "number" and isinstance(value, str) else value
            for inner, message in violations(inexact, rest):
                self.complain((*at, *inner), message)


def _allowed(schema: Schema) -> list[Any]:
    return [schema["const"]] if "const" in schema else schema.get("enum", [])


def _distance(value: Any, branch: Schema) -> tuple[bool, bool, bool]:
    """Which branch of a union suits a value best: one that allows it, needs no conversion, and is no list."""
    wanted, allowed = branch.get("type"), _allowed(branch)
    return bool(allowed) and value not in allowed, wanted != _type_of(value), wanted == "array"


def violations(value: Any, schema: Schema) -> list[tuple[Location, str]]:
    """Everything that JSON Schema finds wrong. Raises ValueError if the schema is unsound or refers elsewhere."""
    import jsonschema_rs

    def refuse(address: str) -> Any:
        raise ValueError("A schema may not refer to another document")

    errors = jsonschema_rs.validator_for(schema, retriever=refuse, mask="This").iter_errors(value)
    return [(tuple(error.instance_path), _wording(error).rstrip(".") + ".") for error in errors]


def _wording(error: Any) -> str:
    """A `not` is best explained by its own description, where the library would print the whole schema."""
    forbidden = getattr(error.kind, "schema", None)
    return str((isinstance(forbidden, dict) and forbidden.get("description")) or error.message)
