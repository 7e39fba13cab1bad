"""Planning a step whose service is a program."""

import os
import re
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from typing import Any

from towpath.definitions.command import (
    DIRECTIONS,
    EXISTING,
    SETTING_IN_ARGUMENT,
    CommandKeys,
    bindings_schema,
    bound,
    variables,
)
from towpath.definitions.document import Document
from towpath.definitions.service import Service
from towpath.definitions.spec import ServiceSpec
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, suggest
from towpath.expressions import lookups
from towpath.planning.catalog import builtin_services
from towpath.planning.conform import Schema
from towpath.planning.plan import Binding, PlannedStep, Settings

FUNCTION = "towpath.services.defined.command:run_command"
MASKED = "***"
_LIMITATIONS = [
    "It runs under the worker's account and is not sandboxed. The program and its files are not stored with a version.",
    "What it writes to a bound resource is not staged, so it stays when the run fails, and a retry writes it again.",
]


def command_spec(document: Document, service: Service, declared: Schema) -> ServiceSpec:
    own = declared["properties"]
    for name in own.keys() & {*DIRECTIONS, EXISTING}:
        raise Invalid(document.problem(("params", name), f"Every command has the setting `{name}`. Rename this one."))
    checks = service.health.command if service.health else None
    for key, arguments in (("command", service.command), ("teardown", service.teardown), ("health", checks)):
        for name in (match["name"] for each in arguments or () if (match := SETTING_IN_ARGUMENT.fullmatch(each))):
            if name not in own:
                raise Invalid(
                    document.problem((key,), f"There is no setting '{name}'.{suggest(name, own, noun='settings')}")
                )
            if own[name].get("format") == "secret":
                raise Invalid(document.problem((key,), f"'{name}' is a secret. Read it from its variable instead."))
    common: Schema = {
        key: bindings_schema(f"Resources that it {verb}.")
        for key, verb in zip(DIRECTIONS, ("reads", "writes"), strict=True)
    }
    if service.stores_data:
        about = "It uses existing infrastructure, so nothing is deployed for it."
        common[EXISTING] = {"type": "boolean", "default": False, "description": about}
    return ServiceSpec(
        name=service.name,
        family="commands",
        summary=f"Run {(service.command or [''])[0]}.",
        limitations=_LIMITATIONS,
        settings=declared | {"properties": own | common},
        inputs=["rows"] * bool(service.stdin),
        outputs=[""] * bool(service.stdout),
        binds=True,
        keeps_running=service.keep_running,
        tears_down=bool(service.teardown),
    )


def command_settings(document: Document, service: Service) -> Settings:
    """Only `env` looks anything up, so that a script's own ${VARIABLE} stays as it is."""
    keys = service.model_dump(include=set(CommandKeys.model_fields), exclude_unset=True)
    settings = Settings({"keys": keys, "folder": document.base})
    for name, value in service.env.items():
        if (lookups.whole(value) or "").startswith("secrets."):
            settings.bindings.append(Binding(["keys", "env", name], "secret", value))
        elif re.search(r"\$\{\s*\w+\.", value):
            raise Invalid(document.problem(("env", name), "A variable can only look up a secret, as its whole value."))
    return settings


def check_bindings(settings: Settings, complain: Callable[[Location, str], None]) -> None:
    taken: set[tuple[str, str]] = set()
    for key, index, prefix, _ in bound(settings.values):
        if (key, prefix) in taken:
            names = f"{prefix}_…_{DIRECTIONS[key]}"
            complain((key, index), f"Two resources would be {names}. Give one an alias: {{resource: NAME, as: ALIAS}}.")
            return
        taken.add((key, prefix))
    for name, count in Counter(name for name, _ in variables(settings.values)).items():
        if count > 1:
            complain((), f"Two settings would both be {name}. Give a resource another alias.")


def preview_variables(step: PlannedStep) -> dict[str, str]:
    """As the program will get them, with secrets masked and other look-ups still open."""
    if not step.code and (builtin := builtin_services().get(step.service)) and not builtin.keeps_running:
        return {}  # It starts no program.
    values = deepcopy(step.settings.values)
    for binding in (each for each in step.settings.bindings if each.kind in ("secret", "path")):
        holder: Any = values
        for parent in binding.location[:-1]:
            holder = holder[parent]
        holder[binding.location[-1]] = MASKED if binding.kind == "secret" else os.path.join(binding.base, binding.text)
    if step.function != FUNCTION:
        return dict(variables({key: values.get(key) for key in DIRECTIONS}))
    return dict(dict(variables(values["settings"])) | values["fixed"]["keys"].get("env", {}))
