"""A resource's settings: for a step, or outside any run, for testing and watching it."""

from collections.abc import Callable, Mapping
from typing import Any

from towpath.definitions.document import Document
from towpath.definitions.kinds import Resource
from towpath.errors import Invalid, Problem, suggest
from towpath.expressions import lookups
from towpath.planning.catalog import interface_schemas
from towpath.planning.plan import Settings
from towpath.planning.resolve import Resolved, part_of, resolve
from towpath.planning.scope import check_node_key
from towpath.planning.settings import SettingsChecker


def resource_settings(document: Document, problems: list[Problem], check_lookup: Callable[[str], None]) -> Settings:
    resource, schemas = document.model, interface_schemas()
    assert isinstance(resource, Resource)
    if resource.interface not in schemas:
        hint = suggest(resource.interface, schemas, noun="interfaces")
        problems.append(document.problem(("interface",), f"There is no interface '{resource.interface}'.{hint}"))
        return Settings()

    def check(name: str) -> None:
        check_node_key(name)  # Testing or watching it has no workflow's scope.
        check_lookup(name)

    checker = SettingsChecker(
        document, lambda at, text: problems.append(document.problem(at, text)), check, lambda name: Settings()
    )
    schema, written = schemas[resource.interface], resource.model_extra or {}
    settings = checker.check(written, {key: value for key, value in schema.items() if not key.startswith("x-")})
    if (choices := schema["x-one-of"]) and sum(written.get(key) is not None for key in choices) != 1:
        problems.append(document.problem(("interface",), f"Give exactly one of `{'` and `'.join(choices)}`."))
    for each in settings.bindings if resource.interface != "file" else ():
        by_a_run = any(not name.startswith("refs.") for name in lookups.names(each.text))
        if each.kind in ("value", "path") and by_a_run and not _takes_lookups(each.schema):
            why = "This cannot be looked up, or a run could lead the resource elsewhere. Only ${refs.NAME} can."
            problems.append(document.problem(tuple(each.location), why))
    settings.values["interface"] = resource.interface
    return settings


def _takes_lookups(schema: dict[str, Any]) -> bool:
    return any(each.get("lookups") for each in (schema, *schema.get("anyOf", ())))


def checked_settings(document: Document) -> tuple[Settings, list[str]]:
    """With the names of the external references in them."""
    problems: list[Problem] = []
    names: list[str] = []
    settings = resource_settings(document, problems, names.append)
    if problems:
        raise Invalid(*problems)
    return settings, sorted({name.removeprefix("refs.") for name in names if name.startswith("refs.")})


def resolve_alone(
    settings: Settings,
    secret: Callable[[str], str],
    node_key: Callable[[str], str],
    refs: Mapping[str, str],
    params: Mapping[str, Any],
) -> Resolved:
    """In the shape of a step's settings. What only a run could fill in becomes `*`, which in a path is any name."""

    def look_up(name: str) -> Any:
        root, _, key = name.partition(".")
        if root == "refs":
            return refs[key]
        if root == "params" and key.partition(".")[0] in params:
            return part_of(params, key.split("."), name)
        return secret(key) if root == "secrets" else node_key(key) if root == "node" else "*"

    resolved = resolve(settings, look_up, absolute_paths=False)
    resolved.values = {"resource": resolved.values}
    return resolved
