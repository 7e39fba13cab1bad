"""A JSON Schema of every definition, for editors."""

from collections.abc import Iterable
from typing import Any

from pydantic.json_schema import models_json_schema

from towpath.definitions.command import DIRECTIONS
from towpath.definitions.kinds import KINDS
from towpath.definitions.spec import ServiceSpec
from towpath.planning.catalog import interface_schemas

_LOOKUP = {"type": "string", "pattern": r"\$\{"}
_ONE_OR_MORE = {"Step": ("from", "after"), "Check": ("unique", "not_null")}


def definitions_schema(services: Iterable[ServiceSpec]) -> dict[str, Any]:
    references, schema = models_json_schema([(model, "validation") for model in KINDS.values()])
    step, resource = schema["$defs"]["Step"], schema["$defs"]["Resource"]
    specs = list(services)
    step["properties"]["uses"]["anyOf"] = [
        *({"const": spec.name, "description": spec.summary} for spec in specs),
        {"type": "string"},
    ]
    for model, keys in _ONE_OR_MORE.items():
        for key in keys:
            schema["$defs"][model]["properties"][key]["anyOf"].append({"type": "string"})
    step["allOf"] = [_if("uses", spec.name, {"properties": {"with": _with(spec)}}) for spec in specs]
    resource["properties"]["interface"]["enum"] = list(interface_schemas())
    resource["allOf"] = []
    for name, settings in interface_schemas().items():
        written = _as_written(settings)
        written["properties"] |= dict.fromkeys(resource["properties"], True)
        resource["allOf"].append(_if("interface", name, written))
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Towpath definition",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(KINDS)}},
        "allOf": [_if("kind", kind, references[model, "validation"]) for kind, model in KINDS.items()],
        **schema,
    }


def _if(key: str, value: str, then: dict[str, Any]) -> dict[str, Any]:
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": then}


def _with(spec: ServiceSpec) -> Any:
    """Bound resources may stand beside `with`, so it need not have them."""
    schema = _as_written(spec.settings)
    if spec.binds and "required" in schema:
        schema["required"] = [key for key in schema["required"] if key not in DIRECTIONS]
    return schema


def _as_written(schema: Any) -> Any:
    """Widen a settings schema to what YAML may hold: a look-up anywhere, a number for text, one item for a list."""
    if not isinstance(schema, dict):
        return schema
    widened = {key: value for key, value in schema.items() if key != "format"}
    if "properties" in schema:
        widened["properties"] = {name: _or_lookup(each) for name, each in schema["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            widened[key] = _or_lookup(schema[key])
    if "anyOf" in schema:
        widened["anyOf"] = list(map(_as_written, schema["anyOf"]))
    if schema.get("type") in ("string", "array") and not {"enum", "const"} & schema.keys():
        widened["type"] = sorted({schema["type"], "string", "number", "boolean"})
    return widened


def _or_lookup(schema: dict[str, Any]) -> dict[str, Any]:
    about = {key: schema[key] for key in ("description", "default") if key in schema}
    return about | {"anyOf": [_as_written(schema), _LOOKUP]}
