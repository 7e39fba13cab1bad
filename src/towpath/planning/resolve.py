"""Filling in a step's look-ups as its stage starts."""

import json
import os
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from towpath.definitions.document import field_name
from towpath.definitions.yaml_text import Location, as_typed, plain_value
from towpath.errors import StepError
from towpath.expressions import lookups
from towpath.jobs import Sql, Tagged
from towpath.planning.conform import Conformer
from towpath.planning.plan import Binding, Settings

LookUp = Callable[[str], Any]


class TrustedPath(str):
    """The value of a `file` parameter: its caller was allowed to choose it."""

    __slots__ = ()


@dataclass
class Resolved:
    values: dict[str, Any]
    sql: list[Sql] = field(default_factory=list)
    paths: dict[str, str | None] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)


def resolve(settings: Settings, look_up: LookUp, *, absolute_paths: bool) -> Resolved:
    """With `absolute_paths`, a look-up that starts a path may lead anywhere. That suits an admin's own run only."""
    resolved = Resolved(settings.values, [bind_sql(each, look_up) for each in settings.sql])
    if settings.bindings:
        resolved.values = deepcopy(settings.values)
    for binding in settings.bindings:
        if binding.kind == "path":
            value, root = _path(binding, look_up, absolute_paths)
            resolved.paths[value] = root
        elif binding.kind == "remote-path":
            value = _remote_path(binding, look_up)
        elif binding.kind == "secret":
            resolved.secrets.append(value := look_up(lookups.names(binding.text)[0]))
        else:
            value = _value(binding, look_up)
        *parents, last = binding.location
        holder: Any = resolved.values
        for parent in parents:
            holder = holder[parent]
        holder[last] = value
    return resolved


def bind_sql(sql: Sql, look_up: LookUp) -> Sql:
    return replace(sql, values={name: _tagged(look_up(name)) for name in sql.lookups}) if sql.lookups else sql


def part_of(value: Any, parts: list[str], name: str) -> Any:
    for part in parts:
        if isinstance(value, list) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        elif isinstance(value, dict):
            same_letters = [key for key in value if key.strip().casefold() == part.casefold()]
            if part not in value and len(same_letters) != 1:
                raise StepError(f"${{{name}}} has no value: there is no '{part}' in it.")
            value = value[part if part in value else same_letters[0]]
        else:
            raise StepError(f"${{{name}}} has no value: there is no '{part}' in it.")
    return value


def _tagged(value: Any) -> Tagged:
    if isinstance(value, Decimal | float):
        return "number", str(value)
    return ("date", value.isoformat()) if isinstance(value, date) else ("plain", _plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, Decimal):
        return plain_value(str(value))
    return str(value) if isinstance(value, date | str) else value


def _text(name: str, look_up: LookUp) -> str:
    value = _plain(look_up(name))
    if value is None:
        raise StepError(f"${{{name}}} has no value in this run.")
    return json.dumps(value) if isinstance(value, dict | list) else as_typed(value)


def _value(binding: Binding, look_up: LookUp) -> Any:
    def complain(at: Location, message: str) -> None:
        raise StepError(f"{binding.text} does not suit `{field_name((*binding.location, *at))}`. {message}")

    name = lookups.whole(binding.text)
    value = _plain(look_up(name)) if name else lookups.fill(binding.text, lambda each: _text(each, look_up))
    return Conformer(complain).conform(value, binding.schema)


def _path(binding: Binding, look_up: LookUp, absolute_paths: bool) -> tuple[str, str | None]:
    if (name := lookups.whole(binding.text)) and isinstance(chosen := look_up(name), TrustedPath):
        return str(chosen), binding.root
    path, from_home = _confined(binding, look_up, absolute_paths), _as_written(binding, look_up)[:1] == "~"
    return os.path.join(binding.base, os.path.expanduser(path) if from_home else path), binding.root


def _remote_path(binding: Binding, look_up: LookUp) -> str:
    """A login's folder holds its keys and start-up files."""
    path = _confined(binding, look_up, absolute_paths=False)
    if _hidden_parts(path) > _hidden_parts(_as_written(binding, look_up)):
        raise StepError(f"A look-up would lead {binding.text} to a hidden name. Only `path` itself may give the dot.")
    return path


def _hidden_parts(path: str) -> int:
    return sum(part.startswith(".") and part != ".." for part in path.replace("\\", "/").split("/"))


def _as_written(binding: Binding, look_up: LookUp) -> str:
    """References are set by admins, so they count as written. On another system, no root keeps a designer in."""
    trusted = binding.kind == "path" or not binding.root
    return lookups.fill(binding.text, lambda name: _text(name, look_up) if trusted and name[:5] == "refs." else "x")


def _confined(binding: Binding, look_up: LookUp, absolute_paths: bool) -> str:
    path = lookups.fill(binding.text, lambda each: _text(each, look_up))
    # Comparing with the written path also catches a `..` that is put together from several pieces.
    written = _as_written(binding, look_up)
    climbs = path.split("/").count("..") > written.split("/").count("..")
    if climbs or "\0" in path or (os.path.isabs(path) and not os.path.isabs(written) and not absolute_paths):
        raise StepError(f"A look-up would lead {binding.text} out of its folder. For any file, use `type: file`.")
    return path
