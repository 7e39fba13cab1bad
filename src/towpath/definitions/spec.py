"""What the planner, the editor and the docs know about a service, without importing it."""

import json
from typing import Any

from towpath.definitions.fields import Model


class ServiceSpec(Model):
    name: str
    function: str = ""
    """Where a worker finds a built-in."""
    fingerprint: str = ""
    """Of a user's function: changes when the code that it can reach does."""
    package: str = ""
    """`NAME==VERSION` of the installed package that brings it."""
    summary: str = ""
    family: str = "own"
    limitations: list[str] = []
    example: dict[str, Any] = {}
    settings: dict[str, Any]
    """A JSON Schema without references."""
    inputs: list[str] = []
    variadic: bool = False
    """The last input stands for one or more."""
    outputs: list[str] = []
    """Port names. A service with a single output calls it ''."""
    ports_from: str | None = None
    rowwise: bool = False
    publishes: bool = False
    passes_rows: bool = False
    reports: list[str] = []
    admin_only: bool = False
    binds: bool = False
    """It reaches the resources in its `inputs` and `outputs` by itself. A program gets them as variables."""
    keeps_running: bool = False
    tears_down: bool = False
    keeps_state: bool | str = False
    """Always, or whenever the setting of this name is given."""

    @property
    def has_effects(self) -> bool:
        return self.publishes or self.passes_rows or not (self.outputs or self.ports_from)

    def describe_settings(self) -> list[tuple[str, str, str, str]]:
        """The name, type, default and description of each, for people."""
        rows = []
        for name, schema in self.settings.get("properties", {}).items():
            default = schema.get("default")
            shown = "" if default in (None, [], {}) else default if isinstance(default, str) else json.dumps(default)
            required = name in self.settings.get("required", ())
            rows.append(
                (name, _type_in_words(schema), "required" if required else shown, schema.get("description", ""))
            )
        return sorted(rows, key=lambda row: row[2] != "required")


def _type_in_words(schema: Any) -> str:
    if not isinstance(schema, dict) or not schema.keys() & {"type", "anyOf", "enum"}:
        return "anything"
    if "anyOf" in schema:
        return " or ".join(_type_in_words(each) for each in schema["anyOf"] if each.get("type") != "null")
    if choices := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return " | ".join(map(str, choices[:7])) + " | …" * (len(choices) > 7)
    if schema["type"] == "array":
        return f"list of {_type_in_words(schema.get('items'))}"
    if schema["type"] == "object":
        keys = ", ".join(schema.get("properties", ()))
        return f"{{{keys}}}" if keys else f"mapping to {_type_in_words(schema.get('additionalProperties'))}"
    return str(schema.get("format", schema["type"])).replace("string", "text").replace("-", " ").replace("sql", "SQL")
