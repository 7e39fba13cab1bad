"""A service that is a program, and the environment variables that it gets."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from towpath.definitions.fields import Duration, Model, Text, seconds
from towpath.definitions.yaml_text import as_typed

DIRECTIONS = {"inputs": "INPUT", "outputs": "OUTPUT"}
EXISTING = "existing"
SETTING_IN_ARGUMENT = re.compile(r"(?P<option>(?:-[\w.-]*=?)?)\$\{settings\.(?P<name>[\w-]+)\}")
"""A whole argument or an option's value, so that a setting cannot become part of a shell line."""

RUNS_CODE = "x-runs-code"
"""In a setting's schema: only an admin's workflow may give it, and it is taken as written, with no look-ups."""
INTERFACES = "x-interfaces"
"""In the schema of a setting that names a resource: the interfaces that it may have."""
HONOURED = "x-honoured"
"""Likewise: by interface, all the settings that the resource may have."""
NEEDED = "x-needed"
"""Likewise: by interface, the settings that the resource must have."""
NEEDED_IN_STEP = "x-needed-in-step"
"""Likewise: by interface, the settings that the step must then have."""


def _arguments(value: list[str]) -> list[str]:
    if any("${settings." in each and not SETTING_IN_ARGUMENT.fullmatch(each) for each in value):
        raise ValueError(
            "A setting is a whole argument, or follows an option as in --size=${settings.size}."
            ' In a script, use the variable instead: "$SETTING_SIZE"'
        )
    if "${settings." in value[0]:
        raise ValueError("A setting cannot choose the program")
    if any("${secrets." in each for each in value):
        raise ValueError("Every account on a machine can read arguments. Give a secret through `env`")
    return value


Arguments = Annotated[list[Text], Field(min_length=1), AfterValidator(_arguments)]
StreamFormat = Literal["csv", "tsv", "json", "jsonl", "parquet", "arrow"]


class HealthCheck(Model):
    port: int | None = Field(None, ge=1, le=65535, description="It accepts connections on this port of its machine.")
    url: Annotated[Text, Field(pattern=r"^https?://")] | None = Field(None, description="A GET of this succeeds.")
    command: Arguments | None = Field(None, description="This ends with status 0.")
    every: Duration = Field("10s", description="How often it is checked once it is up. A check may take as long.")
    start_within: Duration = Field("2m", description="How long it may take to pass for the first time.")

    @model_validator(mode="after")
    def _has_one_check(self) -> Self:
        if sum(each is not None for each in (self.port, self.url, self.command)) != 1:
            raise ValueError("A health check has exactly one of `port`, `url` and `command`")
        try:
            if self.url and not (urlsplit(self.url).hostname and urlsplit(self.url).port != 0):
                raise ValueError
        except ValueError:
            raise ValueError("`url` is not an address") from None
        return self


class CommandKeys(Model):
    command: Arguments | None = Field(None, description="A program and its arguments. It is never a shell line.")
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], Text] = Field(
        {}, description="More environment variables. A value may be ${secrets.NAME}."
    )
    stdin: StreamFormat | None = Field(None, description="It takes the step's rows on standard input, in this format.")
    stdout: StreamFormat | None = Field(None, description="Its standard output is rows in this format, and no log.")
    keep_running: bool = Field(False, description="It is deployed, restarted when it ends, and stopped.")
    health: HealthCheck | None = Field(None, description="With `keep_running`. Default: it is healthy while it runs.")
    stop_within: Duration = Field("10s", description="The time between SIGTERM and SIGKILL. At most 5m.")
    teardown: Arguments | None = Field(None, description="What undoes it when its deployment is stopped.")
    stores_data: bool = Field(False, description="A step may say `existing: true`, and then nothing is deployed.")

    @model_validator(mode="after")
    def _suit_each_other(self) -> Self:
        if not self.command and (stray := self.model_fields_set & CommandKeys.model_fields.keys()):
            raise ValueError(f"`{min(stray)}` goes with `command`")
        if (self.keep_running or self.teardown) and (self.stdin or self.stdout):
            raise ValueError("A command that is deployed has no `stdin` or `stdout`. Bind it to resources instead")
        if not self.keep_running and self.model_fields_set & {"health", "stop_within"}:
            raise ValueError("`health` and `stop_within` go with `keep_running: true`")
        if self.stores_data and not (self.keep_running or self.teardown):
            raise ValueError("`stores_data` is for a command that is deployed: one with `keep_running` or `teardown`")
        if seconds(self.stop_within) > 300:
            raise ValueError("`stop_within` may be up to 5m")
        return self


def bindings_schema(description: str, demands: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """For `inputs` or `outputs`. `demands` go into the schema of each resource."""
    resource = {"type": "string", "format": "resource", **(demands or {})}
    aliased = {
        "type": "object",
        "properties": {
            "resource": resource | {"description": "The resource."},
            "as": {"type": "string", "pattern": r"^[A-Za-z][\w-]*$", "description": "Its variables start with this."},
        },
        "required": ["resource", "as"],
        "additionalProperties": False,
    }
    return {"type": "array", "items": {"anyOf": [resource, aliased]}, "description": description}


def bound(settings: Mapping[str, Any]) -> Iterator[tuple[str, int, str, dict[str, Any]]]:
    """Of each bound resource: its list and place in it, the prefix of its variables, and its own settings."""
    for key in DIRECTIONS:
        for index, entry in enumerate(settings[key] if isinstance(settings.get(key), list) else ()):
            aliased = isinstance(entry, dict) and "interface" not in entry
            resource = entry.get("resource") if aliased else entry
            if isinstance(resource, dict) and "interface" in resource:
                yield key, index, variable_name((aliased and entry.get("as")) or resource["interface"]), resource


def variables(settings: Mapping[str, Any]) -> list[tuple[str, str]]:
    """What a step's settings and resources become. A name that stands twice is a collision."""
    own = {name: value for name, value in settings.items() if name not in (*DIRECTIONS, EXISTING)}
    found = [(variable_name(f"setting_{name}"), as_text(value)) for name, value in own.items() if value is not None]
    for key, _, prefix, resource in bound(settings):
        flat = _flattened({name: value for name, value in resource.items() if name != "interface"}, prefix)
        found += [(variable_name(f"{name}_{DIRECTIONS[key]}"), as_text(value)) for name, value in flat]
    return found


def as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else as_typed(value)


def _flattened(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(inner, f"{name}_{key}")
    elif value is not None:
        yield name, value


def variable_name(name: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", name.upper())
