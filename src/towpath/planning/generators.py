"""Generators: pure functions from a catalog to the workflows that some of its definitions stand for."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from towpath.definitions.document import AND_AUTHOR, Document
from towpath.definitions.yaml_text import Location
from towpath.errors import Problem
from towpath.planning.catalog import Catalog, Key

Origins = dict[Location, tuple[Document, Location]]


class GeneratedWorkflow(Document):
    """Its mistakes are shown where they were made, and it has no more privileges than those who wrote its parts."""

    def __init__(
        self,
        name: str,
        body: dict[str, Any],
        source: Document,
        *,
        parts: list[Document] | None = None,
        origins: Origins | None = None,
    ) -> None:
        """`body` is a workflow without `kind` and `name`.

        `parts` are the other definitions whose content is in it. `origins` tells, for places in it, where each was
        written; what lies below such a place keeps its path. Whatever else goes wrong is blamed on `source`.
        """
        data = {"kind": "workflow", "name": name, "generated_from": f"{source.kind}/{source.name}"} | body
        super().__init__(data, source.base, follows_data_root=source.follows_data_root)
        self.source, self.parts, self.origins = source, [source, *(parts or ())], origins or {}
        if confined := [part for part in self.parts if part.root]:
            designers = {name for part in confined for name in part.designers}
            self.root, self.author = confined[0].root, AND_AUTHOR.join(sorted(designers))
        self.details: list[str] = []
        """Lines that explain it, for `towpath check`."""

    def problem(self, location: Location, message: str) -> Problem:
        for length in range(len(location), -1, -1):
            if origin := self.origins.get(location[:length]):
                return origin[0].problem((*origin[1], *location[length:]), message)
        return self.source.problem((), message)


@dataclass
class Generation:
    workflows: list[GeneratedWorkflow] = field(default_factory=list)
    uses: dict[Key, set[Key]] = field(default_factory=dict)
    """What each definition of the generator's kinds refers to: that cannot be deleted, and changing it regenerates."""
    notes: dict[Key, list[str]] = field(default_factory=lambda: defaultdict(list))
    """What whoever applies should know about those definitions."""


@dataclass(frozen=True)
class Generator:
    kinds: tuple[str, ...]
    """It generates from all definitions of these kinds. Designers may write them."""
    function: str
    """`MODULE:NAME`, imported on first use. It takes a catalog, and returns a `Generation` or raises `Invalid`."""

    def generate(self, catalog: Catalog) -> Generation:
        function: Callable[[Catalog], Generation] = resolve_name(self.function)
        return function(catalog)


GENERATORS: list[Generator] = [
    Generator(("entity", "schedule"), "towpath.planning.warehouse.workflows:generate"),
    Generator(("instances",), "towpath.planning.instances:generate"),
    Generator(("group",), "towpath.planning.groups:generate"),
]
"""Each sees the workflows of those before it."""

SOURCE_KINDS = {kind for generator in GENERATORS for kind in generator.kinds}
