"""Which definitions are encrypted, and whether whoever is asking has unlocked them.

Every operation runs inside `asked_by`, and the store checks here before it hands out a version, a plan or a run's
details. So an operation that knows nothing of encryption is refused, and cannot leak. The node's own tasks, such as
runs and triggers, have no caller and see everything.
"""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, overload

from towpath.errors import Locked, TowpathError, Unavailable
from towpath.store import ciphers

if TYPE_CHECKING:
    from towpath.store.database import Database

Guards = frozenset[str]
"""The encrypted definitions, as `kind/name`, whose passwords something takes."""
UNGUARDED: Guards = frozenset()
SEALED = "\x1bsealed:"
"""Then come the key's id, a colon and the ciphertext."""


class Lock(NamedTuple):
    subject: str
    id: str
    by_node: str
    by_password: str


@dataclass(frozen=True)
class _Caller:
    unlocked: Collection[str]
    """The ids of locks."""
    passed: set[str] | None = None
    """While it acts blindly: the locks that would have stopped it."""


class Locks:
    def __init__(self, database: "Database") -> None:
        self._db = database
        self.node_key: Callable[[], str] = lambda: ""
        self._stamp = ""
        self._locks: dict[str, Lock] = {}
        self._guards: dict[str, Guards] = {}
        self._keys: dict[str, bytes] = {}
        # By task, and not in a context variable, which the runs that an operation starts would inherit.
        self._callers: dict[asyncio.Task[Any] | None, _Caller | None] = {}

    def asked_by(self, unlocked: Collection[str]) -> AbstractContextManager[None]:
        return self._acting_for(_Caller(unlocked))

    def as_node(self) -> AbstractContextManager[None]:
        """For the node's own housekeeping within an operation. Nothing that the block reads may reach the caller."""
        return self._acting_for(None)

    @contextmanager
    def blindly(self) -> Iterator[set[str]]:
        """Act on what the caller may not read. A failure could quote it, so that asks for the password instead."""
        caller, passed = self._caller(), set[str]()
        try:
            with self._acting_for(caller and _Caller(caller.unlocked, passed)):
                yield passed
        except TowpathError as error:
            if not passed or isinstance(error, Unavailable):
                raise
            raise Locked(passed, f"It was refused, for a reason that is hidden. {Locked(passed)}") from None

    @contextmanager
    def _acting_for(self, caller: _Caller | None) -> Iterator[None]:
        task = asyncio.current_task()
        before, self._callers[task] = self._callers.get(task), caller
        try:
            yield
        finally:
            if before:
                self._callers[task] = before
            else:
                self._callers.pop(task, None)

    def _caller(self) -> _Caller | None:
        return self._callers.get(asyncio.current_task()) if self._callers else None

    def exist(self) -> bool:
        """Whether anything is encrypted. This also notices what other processes have changed."""
        if (stamp := self._db.settled_rows("SELECT stamp FROM lock_stamp")[0][0]) != self._stamp:
            self._locks = {row[0]: Lock(*row) for row in self._db.rows("SELECT * FROM locks")}
            self._guards = {}
            for subject, guard in self._db.rows(
                "WITH RECURSIVE guarded (subject, guard) AS (SELECT subject, subject FROM locks UNION"
                " SELECT d.subject, guard FROM guarded g JOIN derivations d ON d.source = g.subject)"
                " SELECT * FROM guarded"
            ):
                self._guards[subject] = self._guards.get(subject, UNGUARDED) | {guard}
            self._stamp = stamp
        return bool(self._locks)

    def get(self, subject: str) -> Lock | None:
        return self._locks.get(subject) if self.exist() else None

    def guarded(self) -> list[str]:
        return sorted(self._guards) if self.exist() else []

    def guards(self, *subjects: str) -> Guards:
        return UNGUARDED.union(*(self._guards.get(each, ()) for each in subjects)) if self.exist() else UNGUARDED

    def still_locked(self, guards: Guards) -> list[str]:
        """Those that the caller has not unlocked, whether or not it acts blindly."""
        caller = self._caller() if guards else None
        return sorted(each for each in guards if self._locks[each].id not in caller.unlocked) if caller else []

    def withheld(self, kind: str, name: str) -> list[str]:
        """The passwords that the caller lacks for a definition. Unless there are none, show nothing from it."""
        return self.still_locked(self.guards(f"{kind}/{name}")) if self._caller() else []

    def admits(self, guards: Guards) -> bool:
        if not (locked := self.still_locked(guards)):
            return True
        if (caller := self._caller()) and caller.passed is not None:
            caller.passed.update(locked)
            return True
        return False

    def require(self, guards: Guards) -> None:
        if not self.admits(guards):
            raise Locked(self.still_locked(guards))

    def put(self, subject: str, key: bytes, by_password: str) -> Lock:
        self.remove(subject)
        lock_id = os.urandom(8).hex()
        lock = Lock(subject, lock_id, ciphers.encrypt(bytes.fromhex(self.node_key()), key, lock_id), by_password)
        self._db.write("INSERT INTO locks VALUES (?, ?, ?, ?)", lock)
        self._changed()
        return lock

    def remove(self, subject: str) -> None:
        """Its key stays in this process's memory, for `reseal`."""
        if lock := self.get(subject):
            self._key(lock.id)
            self._db.write("DELETE FROM locks WHERE subject = ?", (subject,))
            self._changed()

    def derive(self, kind: str, name: str, sources: Iterable[tuple[str, str]]) -> None:
        """Note what a generated definition is made from. It is encrypted whenever one of those is."""
        subject, origins = f"{kind}/{name}", {f"{its_kind}/{its_name}" for its_kind, its_name in sources}
        for source in origins:
            self._db.send("INSERT INTO derivations VALUES (?, ?) ON CONFLICT DO NOTHING", (source, subject))
        if self.guards(*origins) - self.guards(subject):
            self._changed()
            if self._db.row("SELECT 1 FROM versions WHERE kind = ? AND name = ?", (kind, name)):
                from towpath.store.resealing import reseal

                reseal(self._db)

    def _changed(self) -> None:
        self._db.write("UPDATE lock_stamp SET stamp = ?", (os.urandom(8).hex(),))

    def key_id(self, guards: Guards) -> str | None:
        return self._locks[min(guards)].id if guards else None

    @overload
    def seal(self, text: str, guards: Guards, place: str) -> str: ...
    @overload
    def seal(self, text: str | None, guards: Guards, place: str) -> str | None: ...
    def seal(self, text: str | None, guards: Guards, place: str) -> str | None:
        """As it is to be stored. Without guards, it stays readable."""
        if text and (key_id := self.key_id(guards)):
            return f"{SEALED}{key_id}:{ciphers.encrypt(self._key(key_id), text.encode(errors='replace'), place)}"
        return f" {text}" if sealed_with(text) else text  # A user's text must not pass for a sealed one.

    @overload
    def open(self, stored: str, place: str) -> str: ...
    @overload
    def open(self, stored: str | None, place: str) -> str | None: ...
    def open(self, stored: str | None, place: str) -> str | None:
        """This checks no caller."""
        if not (stored and (key_id := sealed_with(stored))):
            return stored
        return _intact(ciphers.decrypt(self._key(key_id), stored.rpartition(":")[2], place)).decode()

    def _key(self, key_id: str) -> bytes:
        if key_id not in self._keys:
            row = self._db.row("SELECT by_node FROM locks WHERE id = ?", (key_id,))
            self._keys[key_id] = _intact(row and ciphers.decrypt(bytes.fromhex(self.node_key()), row[0], key_id))
        return self._keys[key_id]


def sealed_with(stored: str | None) -> str | None:
    """The id of its key."""
    return stored[len(SEALED) :].partition(":")[0] or "?" if stored and stored.startswith(SEALED) else None


def _intact(opened: bytes | None) -> bytes:
    if opened is None:
        raise TowpathError("An encrypted record in the store has been changed or damaged. Restore a backup.")
    return opened
