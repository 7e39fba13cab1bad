"""How an operation is declared. The API's routes and the command line's local calls both come from this table."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from inspect import isasyncgenfunction
from pathlib import Path
from typing import Any, TypeVar, overload

from towpath.access.actor import Actor
from towpath.errors import Forbidden
from towpath.node.node import Node
from towpath.views.access import Role

Function = TypeVar("Function", bound=Callable[..., Any])
HOOK_ROUTE = "POST /hooks/{name}"
PULL_ROUTE, PULL_SCOPE = "GET /pull/{file}", "contract/"
"""A pull address's token is confined like a webhook's, to this scope and the contract's name."""


@dataclass(frozen=True)
class Call:
    node: Node
    actor: Actor

    def audit(self, action: str, subject: str, detail: str = "") -> None:
        self.node.store.access.audit(self.actor.name, action, subject, detail)


@dataclass(frozen=True)
class Download:
    paths: list[Path]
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
        if self.streams:
            return self.function(call, **arguments)
        result = await self.function(call, **arguments)
        # Nothing is acknowledged, or even shown, before it is on disk.
        await call.node.store.durable()
        return result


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
