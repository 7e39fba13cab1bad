"""This node's offerings: their pins, and what they promise."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from towpath.dataspace.directory import Library
from towpath.dataspace.pinned_references import KIND, PinnedReferences
from towpath.definitions.document import Document
from towpath.definitions.sharing import Offering
from towpath.engine.engine import Engine
from towpath.errors import Invalid, NotFound
from towpath.planning.catalog import Catalog
from towpath.planning.offerings import ReleasePlan, plan_offering
from towpath.planning.plan import PlannedParam
from towpath.store import Store
from towpath.store.sharing import PinRecord
from towpath.views.sharing import CatalogueEntry, Promise


class _Pinned:
    """A catalog in which some definitions are as they were."""

    def __init__(self, versions: dict[str, int], store: Store, library: Library, current: Catalog) -> None:
        self._current, self._documents = current, {}
        for key, number in versions.items():
            kind, _, name = key.partition("/")
            if version := store.definitions.version(kind, name, number):
                self._documents[key] = library.document(version)

    def find(self, kind: str, name: str) -> Document | None:
        return self._documents.get(f"{kind}/{name}") or self._current.find(kind, name)

    def names(self, kind: str) -> Iterable[str]:
        return self._current.names(kind)


@dataclass(frozen=True)
class Offered:
    offering: Offering
    pin: PinRecord
    release: ReleasePlan

    @property
    def promise(self) -> Promise:
        offering = self.offering
        shared = offering.model_dump(include={"infrastructure", "linkable", "latest", "max_age", "input", "output"})
        columns = offering.columns if isinstance(offering.columns, list) else None
        config = _config_schema(self.release.config) if offering.infrastructure else None
        return Promise(columns=columns, config=config, **shared)


class Offerings:
    def __init__(self, engine: Engine, library: Library) -> None:
        self._store, self.library = engine.store, library
        self._offered: dict[str, tuple[Document, Offered]] = {}
        self.pins_moved = 0
        self.references = PinnedReferences(engine)

    def get(self, name: str) -> Offered:
        document, pin = self.library.find("offering", name), self._store.sharing.pin(name)
        if not (document and pin and isinstance(document.model, Offering)):
            raise NotFound(f"There is no offering '{name}'.")
        cached = self._offered.get(name)
        if not cached or cached[0] is not document or cached[1].pin != pin:
            cached = self._offered[name] = document, Offered(document.model, pin, self.plan(document, self.library))
        return cached[1]

    def plan(self, document: Document, current: Catalog, *, pinned: bool = True) -> ReleasePlan:
        """Whatever it has once pinned stays as it was, also when the offering is edited, or deleted and made again."""
        versions = self._store.sharing.last_pinned(document.name) if pinned else {}
        return plan_offering(document, _Pinned(versions, self._store, self.library, current))

    def check(self, document: Document, current: Catalog) -> ReleasePlan:
        """One that fits only the current versions is taken too. It releases nothing until its pin is moved."""
        try:
            release = self.plan(document, current)
        except Invalid:
            release = self.plan(document, current, pinned=False)
        self.library.permitted_resources(release.plan, None)
        return release

    def pin(self, document: Document, by: str, *, move: bool = False) -> str:
        """Return what an admin should know about it."""
        try:
            release = self.plan(document, self.library, pinned=not move)
        except Invalid:
            return f"It does not fit its pinned versions, and releases nothing until `towpath pin {document.name}`."
        versions = {key: version for key, version in release.uses.items() if version}
        before = {} if move else self._store.sharing.last_pinned(document.name)
        versions |= {key: before[key] for name in release.refs if (key := KIND + name) in before}
        versions |= self.references.current([name for name in release.refs if KIND + name not in versions], keep=True)
        if (pin := self._store.sharing.pin(document.name)) and pin.versions == versions:
            return ""
        self._store.sharing.add_pin(document.name, versions, by)
        self.pins_moved += 1
        parts = ", ".join(f"{key.replace('/', ' ')} (version {number})" for key, number in versions.items())
        raw = "" if any(key.startswith("workflow/") for key in versions) else " No workflow prepares the rows."
        return f"It releases with {parts}.{raw}"

    def catalogue(self, participant: str) -> list[CatalogueEntry]:
        entries, latest = [], self._store.sharing.latest_runs()
        for name in self.library.names("offering"):
            with suppress(Invalid):
                offered = self.get(name)
                started = self._store.runs.get(latest[name]).started_at if name in latest else None
                about = {"participant": participant, "name": name, "description": offered.offering.description}
                as_of = datetime.fromtimestamp(started, UTC) if started and offered.offering.latest else None
                entries.append(CatalogueEntry(**offered.promise.model_dump(), **about, as_of=as_of))
        return entries

    def deleted_part(self, offering: str, versions: Iterable[str]) -> str | None:
        """What to say if the offering, or a definition behind it, is gone."""
        for kind, _, name in (key.partition("/") for key in (f"offering/{offering}", *versions)):
            if f"{kind}/" != KIND and not self.library.find(kind, name):
                return f"It needs the {kind} '{name}', which was deleted."
        return None


def _config_schema(params: dict[str, PlannedParam]) -> dict[str, Any]:
    properties = {
        name: param.schema
        | ({"description": param.description} if param.description else {})
        | ({} if param.default is None else {"default": param.default})
        for name, param in params.items()
    }
    required = [name for name, param in params.items() if param.required]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
