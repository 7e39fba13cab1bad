"""Where the planner finds the services, resources and workflows that a definition names."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Any, Protocol

from towpath.definitions.document import Document
from towpath.definitions.spec import ServiceSpec
from towpath.errors import suggest
from towpath.planning.builtins import builtins

PACKAGED = "packaged service"
"""Asked for as a kind, it gives a document that holds nothing but the spec of an installed package's service."""

Key = tuple[str, str]
"""A kind and a name."""


class Catalog(Protocol):
    def find(self, kind: str, name: str) -> Document | None: ...

    def names(self, kind: str) -> Iterable[str]: ...


class Overlay:
    """Documents that are not stored, in front of those that are."""

    def __init__(self, documents: Iterable[Document], stored: Catalog | None = None) -> None:
        self._documents: dict[Key, Document | None] = {(each.kind, each.name): each for each in documents}
        self._stored = stored

    def put(self, document: Document) -> None:
        self._documents[document.kind, document.name] = document

    def hide(self, key: Key) -> None:
        """Act as if the stored one were deleted."""
        self._documents.setdefault(key, None)

    def find(self, kind: str, name: str) -> Document | None:
        if (kind, name) in self._documents:
            return self._documents[kind, name]
        return self._stored.find(kind, name) if self._stored else None

    def names(self, kind: str) -> Iterable[str]:
        own = [name for (of_kind, name), document in self._documents.items() if of_kind == kind and document]
        stored = self._stored.names(kind) if self._stored else ()
        return [*own, *(name for name in stored if (kind, name) not in self._documents)]


class Consulted:
    """A catalog that notes its answers."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.answers: dict[Key, Document | None] = {}

    def find(self, kind: str, name: str) -> Document | None:
        found = self.answers[kind, name] = self._catalog.find(kind, name)
        return found

    def names(self, kind: str) -> Iterable[str]:
        return self._catalog.names(kind)


def documents_of(catalog: Catalog, kind: str) -> list[Document]:
    """In order of name, so that what is generated from them does not depend on which are drafts."""
    return [document for name in sorted(catalog.names(kind)) if (document := catalog.find(kind, name))]


def missing(catalog: Catalog, kind: str, name: str, also: Iterable[str] = ()) -> str:
    """What to say if there is no such definition; otherwise nothing."""
    if catalog.find(kind, name):
        return ""
    hint = suggest(name, [*also, *catalog.names(kind)])
    if "Did you mean" not in hint:
        hint = f" Define it in this file or apply it first; `towpath list {kind}` shows what there is."
    return f"There is no {kind} '{name}'.{hint}"


@cache
def builtin_services() -> dict[str, ServiceSpec]:
    return {spec["name"]: ServiceSpec.model_construct(**spec) for spec in builtins()["services"]}


def interface_schemas() -> dict[str, dict[str, Any]]:
    """The JSON Schema of each one's settings. Keys that start with `x-` hold the rest of its declaration."""
    return dict(builtins()["interfaces"])


def format_of(name: str) -> str | None:
    """The format that a file's name tells, compressed or not."""
    inner = re.sub(r"\.(gz|gzip|zst|zstd)$", "", name.lower())
    return next((each for each, endings in builtins()["formats"].items() if inner.endswith(tuple(endings))), None)
