"""The ways to reach a resource. A module here that defines `INTERFACE` is the interface of its name.

It subclasses `Remote`, or one of the two bases that do most of the work: `RemoteFiles` and `RemoteTable`.
"""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from pydantic import ValidationError

from towpath.data.interfaces.base.contract import Interface
from towpath.errors import StepError


def names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if not found.ispkg]


def interface(name: str) -> type[Interface[Any]]:
    found: type[Interface[Any]] = import_module(f"{__name__}.{name}").INTERFACE
    return found


def reach(step_settings: Mapping[str, Any]) -> Interface[Any]:
    """The place that a step's `resource`, or else its `path`, names. Nothing is opened yet."""
    resource = dict(step_settings.get("resource") or {"interface": "file", "path": step_settings.get("path")})
    kind = interface(name := resource.pop("interface"))
    if kind.extra and not find_spec(kind.client):
        raise StepError(f"The interface `{name}` needs an extra. Install it: pip install 'towpath[{kind.extra}]'")
    chosen = {key: value for key in kind.step_settings if (value := step_settings.get(key)) is not None}
    try:
        return kind(kind.model.model_validate(resource | chosen))
    except ValidationError as error:
        raise explain_settings(error) from None


def explain_settings(error: ValidationError) -> StepError:
    first = error.errors()[0]
    setting = f"The setting `{'.'.join(map(str, first['loc']))}`: " if first["loc"] else ""
    return StepError(f"{setting}{first['msg'].removeprefix('Value error, ')}.")
