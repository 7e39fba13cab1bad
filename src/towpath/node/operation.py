"""How an operation is declared. The API's routes and the command line's local calls both come from this table."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from inspect import isasyncgenfunction
from pathlib import Path
from typing import Any, TypeVar, overload

from towpath.access.actor import Actor
from towpath.errors import Forbidden
from towpath.node.node import Node
from towpath.spool import SpooledFile
from towpath.store.locks import Locks
from towpath.store.runs import RunRecord
from towpath.views.access import Role

Function = TypeVar("Function", bound=Callable[..., Any])
HOOK_ROUTE = "POST /hooks/{name}"
PULL_ROUTE, PULL_SCOPE = "GET /pull/{file}", "contract/"
"""A pull address's token is confined like a webhook's, to this scope and the contract's name."""
WITHOUT_PASSWORD = {
    "POST /workflows/{name}/runs",
    "POST /workflows/{name}/backfills",
    "POST /workflows/{name}/ticks",
    "POST /workflows/{name}/deployment",
    "DELETE /workflows/{name}/deployment",
    "POST /runs/{id}/cancel",
    "POST /events/{name}",
    "POST /contracts/{name}/transfers",
    "POST /transfers/{id}/cancel",
    HOOK_ROUTE,
    PULL_ROUTE,
}
"""These start and stop what is stored, encrypted or not. Each must keep out of its answer what is `withheld`.

For every other operation, the store refuses what its caller has not unlocked.
"""


@dataclass(frozen=True)
class Call:
    node: Node
    actor: Actor
    tickets: tuple[str, ...] = ()
    """Each stands for the password of an encrypted definition."""

    def audit(self, action: str, subject: str, detail: str = "") -> None:
        self.node.store.access.audit(self.actor.name, action, subject, detail)

    def require_allowed(self, run: RunRecord) -> None:
        """Every resource that went into the run must allow the caller."""
        self.node.library.require_allowed(run.request.resources, [self.actor.unless_admin])


@dataclass(frozen=True)
class Download:
    paths: Sequence[Path | SpooledFile]
    """Sent one after another, as one file."""
    name: str


@dataclass(frozen=True)
class Operation:
    route: str
    role: Role
    function: Callable[..., Any]
    status: int

    @property
    def streams(self) -> bool:
        return isasyncgenfunction(self.function)

    def admit(self, actor: Actor) -> None:
        if actor.hook and actor.hook.startswith(PULL_SCOPE):
            if self.route != PULL_ROUTE:
                raise Forbidden("This token is only for its pull address.")
        elif actor.hook and self.route != HOOK_ROUTE:
            raise Forbidden(f"This token is only for the webhook '{actor.hook}'.")
        actor.require(self.role)

    async def perform(self, call: Call, arguments: dict[str, Any]) -> Any:
        self.admit(call.actor)
        locks = call.node.store.locks
        unlocked = call.node.passwords.unlocked_by(call.tickets, call.actor) if call.tickets else set()
        if self.streams:
            return _each_asked_by(locks, unlocked, self.function(call, **arguments))
        with locks.asked_by(unlocked), locks.blindly() if self.route in WITHOUT_PASSWORD else nullcontext():
            result = await self.function(call, **arguments)
        # Nothing is acknowledged, or even shown, before it is on disk.
        await call.node.store.durable()
        return result


async def _each_asked_by(locks: Locks, unlocked: set[str], items: AsyncGenerator[Any, None]) -> AsyncIterator[Any]:
    """Each item may be fetched by another task."""
    async with aclosing(items):
        while True:
            with locks.asked_by(unlocked):
                item = await anext(items, None)
            if item is None:
                return
            yield item


_OPERATIONS: dict[str, Operation] = {}


def operation(route: str, role: Role, *, status: int = 200) -> Callable[[Function], Function]:
    """`route` is a method and a path below /api/v1. An argument named `body` is the request's body."""

    def register(function: Function) -> Function:
        _OPERATIONS[route] = Operation(route, role, function, status)
        return function

    return register


def all_operations() -> list[Operation]:
    for module in sorted(Path(__file__).with_name("operations").glob("[!_]*.py")):
        import_module(f"towpath.node.operations.{module.stem}")
    return list(_OPERATIONS.values())


def find_operation(route: str) -> Operation:
    if route not in _OPERATIONS:
        import_module("towpath.node.operations.runs")  # Most commands need no other, and start sooner for it.
    return _OPERATIONS.get(route) or next(each for each in all_operations() if each.route == route)


@overload
def moment(seconds: float) -> datetime: ...
@overload
def moment(seconds: float | None) -> datetime | None: ...
def moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
