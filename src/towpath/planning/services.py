"""From a step's `uses` to what a worker calls.

To add a sort of service, give `Service` its key, and add a function to `_SORTS`.
"""

import dataclasses
import json
import os
import re
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from towpath.definitions.document import Document
from towpath.definitions.service import PYTHON_REFERENCE, Http, Service
from towpath.definitions.spec import ServiceSpec
from towpath.definitions.yaml_text import Location
from towpath.errors import Invalid, Problem
from towpath.jobs import Code
from towpath.planning import commands
from towpath.planning.catalog import PACKAGED, Catalog, builtin_services, interface_schemas, missing
from towpath.planning.conform import Schema, violations
from towpath.planning.params import plan_param
from towpath.planning.plan import Settings
from towpath.planning.settings import SettingsChecker

_SHARED_WITH_RESOURCES = (
    *("url", "headers", "ca_file", "timeout", "retries", "max_wait", "token", "user", "password", "secret_headers"),
    *("secret_query", "token_url", "client_id", "client_secret", "client_login", "token_form"),
)


@dataclasses.dataclass(frozen=True)
class Implementation:
    spec: ServiceSpec
    function: str
    """`MODULE:NAME` for one of Towpath's, or a name in `code`."""
    code: Code | None = None
    fixed: Settings | None = None
    """What the definition settles. The function gets that as `fixed`, and the step's settings as `settings`."""
    real_runs_only: bool = False
    definition: Document | None = None

    def with_fixed(self, given: Settings) -> Settings:
        """They lie side by side, so that no step can override what the definition says."""
        if self.fixed is None:
            return given
        declared = self.spec.settings.get("properties", {})
        defaults = {name: each["default"] for name, each in declared.items() if each.get("default") is not None}
        parts = {"fixed": self.fixed, "settings": replace(given, values=defaults | given.values)}
        return Settings(
            {key: part.values for key, part in parts.items()},
            [replace(each, location=[key, *each.location]) for key, part in parts.items() for each in part.bindings],
            [replace(each, location=[key, *each.location]) for key, part in parts.items() for each in part.sql],
        )


def find_service(uses: str, workflow: Document, catalog: Catalog) -> Implementation | None:
    """None for a function that could not be described. Why has been said already."""
    if spec := builtin_services().get(uses):
        return Implementation(spec, spec.function)
    if PYTHON_REFERENCE.fullmatch(uses):
        return _function(workflow, uses)
    # A version that was applied with a package's service keeps it, even if a stored one has taken the name since.
    if uses not in workflow.specs and (definition := catalog.find("service", uses)):
        return defined_service(definition)
    if holder := workflow if uses in workflow.specs else catalog.find(PACKAGED, uses):
        return Implementation(holder.specs[uses], uses, package_code(uses, holder.specs[uses].package))
    raise Invalid(missing(catalog, "service", uses, [*builtin_services(), *catalog.names(PACKAGED)]))


def defined_service(document: Document) -> Implementation | None:
    """What a `kind: service` stands for. Raises the mistakes in it."""
    service = document.model
    assert isinstance(service, Service)
    if service.name in builtin_services():
        raise Invalid(document.problem(("name",), "A built-in service has this name. Choose another."))
    if (found := _SORTS[service.sort](document, service)) is None:
        return None
    added = {
        "name": service.name,
        "summary": service.description or found.spec.summary,
        "limitations": [*found.spec.limitations, *service.limitations],
    }
    return dataclasses.replace(found, spec=found.spec.model_copy(update=added), definition=document)


def service_spec(document: Document) -> ServiceSpec:
    """The spec of a stored `kind: service`."""
    found = defined_service(document)
    assert found
    return found.spec


def code_of(document: Document, file: str) -> Code:
    texts = {os.path.normpath(os.path.join(document.base, name)): text for name, text in document.code.items()}
    path = os.path.normpath(os.path.join(document.base, file))
    requirements = document.model.requirements if isinstance(document.model, Service) else []
    digest = sha256("\0".join([path, *requirements, *map("\0".join, sorted(texts.items()))]).encode())
    return Code(path, texts.pop(path), digest.hexdigest()[:32], texts, requirements)


def package_code(service: str, package: str) -> Code:
    return Code(service, "", sha256(f"{service}\0{package}".encode()).hexdigest()[:32], package=package)


def _function(document: Document, reference: str) -> Implementation | None:
    file, _, name = reference.rpartition(":")
    spec = document.specs.get(reference)
    return Implementation(spec, name, code_of(document, file)) if spec else None


def declared_settings(document: Document, service: Service) -> Schema:
    """The schema of a step's `with`, from the service's `params` or `settings`."""
    problems: list[Problem] = []
    schema: Schema = {"properties": {}, "required": [], "additionalProperties": False}
    for name, param in service.params.items():
        planned = plan_param(param, document.base, _below(document, problems, "params", name))
        about = {"description": planned.description} | ({} if planned.required else {"default": planned.default})
        schema["properties"][name] = planned.schema | about | ({"format": "path"} if param.type == "file" else {})
        schema["required"] += [name] * planned.required
    try:
        if service.settings is not None:
            violations(None, service.settings)
            properties = service.settings.get("properties", {}).values()
            if '"$ref":' in json.dumps(service.settings) or not all(isinstance(each, dict) for each in properties):
                raise ValueError("write each property out as a mapping, with no $ref.")
    except ValueError as error:
        problems.append(document.problem(("settings",), f"This is no usable JSON Schema: {str(error).splitlines()[0]}"))
    if problems:
        raise Invalid(*problems)
    return schema | (service.settings or {}) | {"type": "object"}


def fixed_settings(document: Document, values: dict[str, Any], schema: Schema, *at: str) -> Settings:
    """`values` stand at `at` in the definition. They look up secrets only, so that no run's caller steers them."""

    def check_lookup(name: str) -> None:
        if not name.startswith("secrets."):
            raise Invalid("This cannot be looked up, or a run could lead the service elsewhere. Write it out.")

    problems: list[Problem] = []
    checker = SettingsChecker(document, _below(document, problems, *at), check_lookup, lambda name: Settings())
    settings = checker.check(values, schema)
    if problems:
        raise Invalid(*problems)
    return settings


def _below(document: Document, problems: list[Problem], *prefix: str) -> Callable[[Location, str], None]:
    return lambda at, message: problems.append(document.problem((*prefix, *at), message))


def _python(document: Document, service: Service) -> Implementation | None:
    return _function(document, service.python or "")


def _http(document: Document, service: Service) -> Implementation:
    http, settings = service.http, declared_settings(document, service)
    assert http
    # Whatever a step's settings hold is sent to the other side.
    if found := re.search(r'"format": "(secret|resource|workflow|path|remote-path|sql[\w-]*)"', json.dumps(settings)):
        message = f"A remote service's settings are plain values, and '{found[1]}' is none. Secrets go under `http`."
        raise Invalid(document.problem(("params" if service.params else "settings",), message))
    shared = interface_schemas()["http"]["properties"]
    keys = {key: shared.get(key, {}) for key in (*Http.model_fields, *_SHARED_WITH_RESOURCES)}
    values = http.model_dump(exclude={"allow_dry_runs", "allow_unencrypted"})
    fixed = fixed_settings(document, values, {"properties": keys, "additionalProperties": False}, "http")
    place = http.url.partition("?")[0]
    limitations = [
        f"It sends {'every row, in batches,' if http.rowwise else 'the whole table'} to {place}, with all columns.",
        "A request may be sent more than once, under the same `Idempotency-Key`.",
        "Values come back in JSON's types: a date is text until it is `cast`.",
        f"Previews, dry runs and tests {'send it rows too' if http.allow_dry_runs else 'send it nothing'}.",
    ]
    spec = ServiceSpec(name=service.name, settings=settings, inputs=["rows"], outputs=[""], limitations=limitations)
    return Implementation(
        spec, "towpath.services.defined.http:call", fixed=fixed, real_runs_only=not http.allow_dry_runs
    )


def _command(document: Document, service: Service) -> Implementation:
    declared = declared_settings(document, service)
    spec, fixed = (
        commands.command_spec(document, service, declared),
        commands.command_settings(document, service),
    )
    return Implementation(spec, commands.FUNCTION, fixed=fixed)


_SORTS: dict[str, Callable[[Document, Service], Implementation | None]] = {
    "python": _python,
    "http": _http,
    "command": _command,
}
