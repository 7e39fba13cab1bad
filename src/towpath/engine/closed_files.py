"""The files of resources with an `allow`. A designer could otherwise get round that list by naming their path."""

import os
import re
from collections.abc import Mapping

from towpath.engine.references import References
from towpath.expressions import lookups
from towpath.planning.catalog import interface_schemas
from towpath.store import Store


class ClosedFiles:
    def __init__(self, store: Store, references: References) -> None:
        self._store, self._references = store, references
        self._revision, self._places = -1, list[tuple[str | None, str]]()

    def patterns(self, paths: Mapping[str, str | None]) -> list[str]:
        """For a job with these paths and their roots. An admin's have no root, and nothing is closed to them."""
        if not (root := next(filter(None, paths.values()), None)):
            return []
        if (revision := self._store.definitions.revision()) != self._revision:
            self._places, self._revision = self._stored_places(), revision
        return [os.path.join(base or root, glob) for base, path in self._places if (glob := self._as_glob(path))]

    def _stored_places(self) -> list[tuple[str | None, str]]:
        with self._store.locks.as_node():
            contents = [version.content for version in self._store.definitions.all_current("resource")]
        return [
            (content.base, str(own["path"]))
            for content in contents
            if content and (own := content.document).get("allow") is not None and own.get("path")
            if _is_local(own.get("interface", "file"))
        ]

    def _as_glob(self, path: str) -> str | None:
        """None while a reference is missing, since the resource then stands for no file."""
        names = {name.removeprefix("refs.") for name in lookups.names(path) if name.startswith("refs.")}
        known = {f"refs.{name}": each.value for name, each in self._references.find(names).items()}
        if len(known) < len(names):
            return None
        return re.sub("\0+", "*", lookups.fill(path, lambda name: known.get(name, "\0")))


def _is_local(interface: str) -> bool:
    return bool(interface_schemas()[interface]["properties"].get("path", {}).get("format") != "remote-path")
