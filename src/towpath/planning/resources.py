"""A resource's settings outside any run, for testing and watching it."""

from collections.abc import Callable
from typing import Any

from towpath.definitions.document import Document
from towpath.errors import Invalid, Problem
from towpath.planning.planner import resource_settings
from towpath.planning.resolve import Resolved, resolve


def resolve_alone(document: Document, secret: Callable[[str], str], node_key: Callable[[str], str]) -> Resolved:
    """In the shape of a step's settings. What only a run could fill in becomes `*`, which in a path is any name."""

    def look_up(name: str) -> Any:
        root, _, key = name.partition(".")
        return secret(key) if root == "secrets" else node_key(key) if root == "node" else "*"

    problems: list[Problem] = []
    settings = resource_settings(document, problems, lambda name: None)
    if problems:
        raise Invalid(*problems)
    resolved = resolve(settings, look_up, absolute_paths=False)
    resolved.values = {"resource": resolved.values}
    return resolved
