"""The stored definitions as the planner sees them, and their plans."""

import re
from collections.abc import Iterable
from typing import Any

from towpath.definitions.document import AND_AUTHOR, Document
from towpath.definitions.kinds import KINDS, Pool, Resource
from towpath.definitions.spec import ServiceSpec
from towpath.errors import Forbidden, Locked, NotFound, suggest
from towpath.planning.catalog import PACKAGED, Key, builtin_services
from towpath.planning.plan import Plan
from towpath.planning.planner import Compiled, Planner
from towpath.planning.services import service_spec
from towpath.store import Store
from towpath.store.definitions import Version

FOR_ADMINS = "."
"""Stands among a run's resources, whose names have no dot, for rows that only an admin may see."""


class _LockedDocument(Document):
    """All that a caller without the password gets: that it exists. Looking into it is refused."""

    def __init__(self, version: Version, locked: list[str]) -> None:
        vars(self).update(kind=version.kind, name=version.name, version=version.version, locked=locked)

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__"):
            return super().__getattribute__(name)
        if name not in vars(self):
            raise Locked(self.locked)
        return vars(self)[name]


class Library:
    def __init__(self, store: Store, data_root: str) -> None:
        self._store, self.data_root = store, data_root
        self.package_specs: dict[str, ServiceSpec] = {}
        self.broken_packages: dict[str, tuple[str, str]] = {}
        """By service, its package and why it could not be described."""
        self.forget()

    def forget(self) -> None:
        """After a rollback, a version's number may come to mean something else."""
        self._last_read: dict[Key, Document] = {}
        """These outlast a change, and are used again if their version is still the current one."""
        self.compiled: dict[str, Compiled] = {}
        self._start_revision(-1)

    def _start_revision(self, revision: int) -> None:
        self._revision = revision
        self._documents: dict[Key, Document] = {}
        self._plan_ids: dict[str, str] = {}
        self._planner = Planner(self, self.compiled)

    def refresh(self) -> None:
        """Notice what this or another process has changed."""
        if (revision := self._store.definitions.revision()) != self._revision:
            self._start_revision(revision)

    def find(self, kind: str, name: str) -> Document | None:
        if kind == PACKAGED:
            return Document({}, "", specs=self.package_specs) if name in self.package_specs else None
        locks = self._store.database.locks
        if locks.still_locked(guards := locks.guards(f"{kind}/{name}")):
            if not (version := self._store.definitions.current(kind, name)):
                return None
            if not locks.admits(guards):
                return _LockedDocument(version, locks.still_locked(guards))
        if (key := (kind, name)) not in self._documents:
            if not (version := self._store.definitions.current(kind, name)):
                self._last_read.pop(key, None)
                return None
            if key not in self._last_read or self._last_read[key].version != version.version:
                self._last_read[key] = self.document(version)
            self._documents[key] = self._last_read[key]
        return self._documents[key]

    def names(self, kind: str) -> Iterable[str]:
        return self.package_specs if kind == PACKAGED else self._store.definitions.current_versions(kind)

    def readable(self, kind: str) -> list[str]:
        """The names, without those that the caller would have to unlock."""
        return [name for name in self.names(kind) if not self._store.database.locks.withheld(kind, name)]

    def get(self, kind: str, name: str) -> Document:
        self.refresh()
        if (document := self.find(known_kind(kind), name)) is None:
            if self._store.definitions.history(kind, name):
                raise NotFound(f"The {kind} '{name}' was deleted. `towpath rollback` brings it back.")
            plural = re.sub("y$", "ie", kind) + "s"
            raise NotFound(f"There is no {kind} '{name}'.{suggest(name, self.names(kind), noun=plural)}")
        return document

    def document(self, version: Version) -> Document:
        content = version.content
        assert content
        return Document(
            content.document,
            content.base or self.data_root,
            code=content.code,
            specs={reference: ServiceSpec(**spec) for reference, spec in content.specs.items()},
            version=version.version,
            root=self.data_root if content.confined else None,
            follows_data_root=content.base is None,
            author=version.author,
            tables=content.tables,
        )

    def plan_id(self, workflow: str) -> str:
        document = self.get("workflow", workflow)
        if workflow not in self._plan_ids:
            self._plan_ids[workflow] = self._store.runs.add_plan(self._planner.plan(document))
        return self._plan_ids[workflow]

    def permitted_resources(self, plan: Plan, user: str | None, inherited: Iterable[str] = ()) -> list[str]:
        """Those that a run would get rows of. Each must allow `user`, and every designer with steps in the plan."""
        family = plan.family()
        names = sorted({*inherited, *(name for each in family for kind, name, _ in each.uses if kind == "resource")})
        self.require_allowed([name for name in names if name != FOR_ADMINS], [user])
        self.require_allowed(names, [name for each in family for name in (each.designer or "").split(AND_AUTHOR)])
        return [*names, FOR_ADMINS] if plan.admin_only and FOR_ADMINS not in names else names

    def require_allowed(self, resources: Iterable[str], users: list[str | None]) -> None:
        """None stands for an admin. A resource that was deleted goes on allowing whom it allowed last."""
        for name in resources if any(users) else ():
            if name == FOR_ADMINS:
                raise Forbidden("These rows have been through a step that is for admins only.")
            last = next((each for each in self._store.definitions.history("resource", name) if not each.deleted), None)
            with self._store.database.locks.as_node():
                model = self.document(last).model if last else None
            allowed = model.allow if isinstance(model, Resource) else None
            if refused := [user for user in users if user and allowed is not None and user not in allowed]:
                raise Forbidden(f"The resource '{name}' does not list {refused[0]} in its `allow`.")

    def pool_size(self, name: str) -> int:
        with self._store.database.locks.as_node():
            pool = self.get("pool", name).model
        assert isinstance(pool, Pool)
        return pool.slots

    def services(self) -> list[ServiceSpec]:
        """Those of packages are among them once `describe_packages` has run. Locked ones are not."""
        stored = {name: service_spec(self.get("service", name)) for name in self.readable("service")}
        return [*builtin_services().values(), *(self.package_specs | stored).values()]


def known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise NotFound(f"There is no kind '{kind}'.{suggest(kind, KINDS, noun='kinds')}")
    return kind
