"""A resource's settings outside any run, for testing and watching it."""

from collections.abc import Callable, Mapping
from typing import Any

from towpath.definitions.document import Document
from towpath.errors import Invalid, Problem
from towpath.planning.plan import Settings
from towpath.planning.planner import resource_settings
from towpath.planning.resolve import Resolved, part_of, resolve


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
