"""A plan is locked with every definition that went into it, and a run with its plan and the run that it comes of."""

from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from towpath.jobs import Message
from towpath.store.locks import UNGUARDED, Guards, Locks

if TYPE_CHECKING:
    from towpath.store.database import Database

HIDDEN = "The details are encrypted."
_SEALED_REQUEST = '{"sealed":'
_OPEN_PART = (
    *("lineage", "key", "dry_run", "by_admin", "priority", "retry_of"),
    *("causes", "lane", "resources", "set_off_by", "audience", "source_run", "replay_of"),
)
"""What a sealed request still tells, for queries and permissions."""


class _Origins(Message):
    """The part of a plan that names definitions."""

    workflow: str
    uses: list[tuple[str, str, int | None]] = []
    children: "dict[str, _Origins]" = {}

    def subjects(self) -> set[str]:
        """By name alone, since a file that was run before it was stored holds the same text."""
        own = {f"workflow/{self.workflow}", *(f"{kind}/{name}" for kind, name, _ in self.uses)}
        return own.union(*(child.subjects() for child in self.children.values()))


class RunLocks:
    def __init__(self, database: "Database", locks: Locks) -> None:
        self._db, self._locks = database, locks
        self._subjects_of_plan = lru_cache(4096)(self._read_plan)
        self._subjects_of_run = lru_cache(4096)(self._read_run)

    def of_plan(self, plan_id: str) -> Guards:
        return self._guards(self._subjects_of_plan, plan_id)

    def of_run(self, run_id: str) -> Guards:
        return self._guards(self._subjects_of_run, run_id)

    def of_new_run(self, workflow: str, plan_id: str, origin: str | None, trigger: str) -> Guards:
        self._db.hold_settled_rows()
        return self._guards(self._subjects, workflow, plan_id, origin, trigger)

    def withheld(self, run_id: str) -> list[str]:
        """The passwords that the caller lacks for a run's details."""
        return self._locks.still_locked(self.of_run(run_id))

    def require(self, run_id: str) -> None:
        self._locks.require(self.of_run(run_id))

    def _guards(self, subjects: Any, *key: str | None) -> Guards:
        try:
            return self._locks.guards(*subjects(*key)) if self._locks.exist() else UNGUARDED
        except LookupError:  # It is not stored, or not yet, which must not be remembered.
            return UNGUARDED

    def _read_plan(self, plan_id: str) -> set[str]:
        stored = self._db.rows("SELECT plan FROM plans WHERE id = ?", (plan_id,))[0][0]
        return msgspec.json.decode(self._locks.open(stored, plan_id), type=_Origins).subjects()

    def _read_run(self, run_id: str) -> set[str]:
        sql = "SELECT workflow, plan_id, coalesce(parent, replay_of), trigger FROM runs WHERE id = ?"
        return self._subjects(*self._db.rows(sql, (run_id,))[0])

    def _subjects(self, workflow: str, plan_id: str, origin: str | None, trigger: str) -> set[str]:
        subjects = {f"workflow/{workflow}"}
        for read, key in ((self._subjects_of_plan, plan_id), (self._subjects_of_run, origin)):
            with suppress(LookupError):
                subjects |= read(key) if key else set()
        if trigger == "transfer":  # Its parameters come from an offering, which its plan does not name.
            sql = "SELECT name FROM dependencies WHERE kind = 'offering' AND on_kind = 'workflow' AND on_name = ?"
            subjects |= {f"offering/{name}" for (name,) in [(workflow,), *self._db.rows(sql, (workflow,))]}
        return subjects

    def seal_plan(self, text: str, plan_id: str) -> str:
        self._db.hold_settled_rows()
        guards = self._guards(lambda: msgspec.json.decode(text, type=_Origins).subjects())
        return self._locks.seal(text, guards, plan_id)

    def seal(self, text: str | None, run_id: str) -> str | None:
        if not text:
            return text
        self._db.hold_settled_rows()
        return self._locks.seal(text, self.of_run(run_id), run_id)

    def seal_request(self, text: str, guards: Guards, run_id: str) -> str:
        """It stays JSON."""
        if not guards:
            return text
        told = {name: value for name, value in msgspec.json.decode(text).items() if name in _OPEN_PART}
        return msgspec.json.encode({"sealed": self._locks.seal(text, guards, run_id)} | told).decode()

    def open_request(self, stored: str, run_id: str) -> str:
        return self._locks.open(sealed_request(stored), run_id) or stored

    def as_the_caller_sees(self, run_id: str, request: str, *texts: str | None) -> tuple[str, list[str | None]]:
        """A run's request, and its reason and error. Unlike its stages, these are veiled rather than refused."""
        if sealed_request(request) and not self._locks.admits(self.of_run(run_id)):
            return request, [text and HIDDEN for text in texts]
        return self.open_request(request, run_id), [self._locks.open(text, run_id) for text in texts]

    def quoted(self, run_id: str, error: str | None) -> str | None:
        """A run's error, for a record that is not encrypted."""
        return HIDDEN if error and self.of_run(run_id) else error

    def veiled_event(self, event: dict[str, Any]) -> dict[str, Any]:
        """An event of the system, as alerts and other workflows may hear of it."""
        if not (self.of_run(event["run"] or "") or self._locks.guards(f"workflow/{event['workflow']}")):
            return event
        about = f"Run {event['run']} of '{event['workflow']}'" if event["run"] else f"'{event['workflow']}'"
        text = f"{about}: {event['event'].partition('.')[2]}. {HIDDEN}"
        told = {name: value for name, value in event.items() if name in ("event", "workflow", "run", "alert")}
        return told | {"error": event["error"] and HIDDEN, "text": text}


def sealed_request(stored: str) -> str | None:
    return str(msgspec.json.decode(stored)["sealed"]) if stored.startswith(_SEALED_REQUEST) else None
