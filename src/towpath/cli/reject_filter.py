"""The arguments and options with which several commands choose rejects."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from towpath.errors import Invalid

Wanted = dict[str, Any]
"""The keys of a `RejectFilter`."""


def _wanted(
    which: Annotated[
        list[str] | None, typer.Argument(metavar="[WORKFLOW | ID...]", help="A workflow, or rejects' ids.")
    ] = None,
    run: Annotated[str | None, typer.Option("--run", metavar="RUN", help="Only this run's, or `last`.")] = None,
    step: Annotated[str | None, typer.Option(metavar="ID", help="Only this step's.")] = None,
    source: Annotated[str, typer.Option(metavar="TEXT", help="Only from files whose names hold this.")] = "",
    column: Annotated[str, typer.Option(metavar="NAME", help="Only those rejected for this column.")] = "",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Only those whose reason holds this.")] = "",
    search: Annotated[str, typer.Option(metavar="TEXT", help="Only those with this in a cell.")] = "",
) -> Wanted:
    ids = [name for name in which or () if name.replace("-", "", 1).isdecimal() and "-" in name]
    if len(workflows := [name for name in which or () if name not in ids]) > 1:
        raise Invalid("Name one workflow, or rejects by their ids, such as 3-12.")
    origin = {"ids": ids or None, "workflow": next(iter(workflows), None), "run": run, "step": step}
    return origin | {"source": source, "column": column, "reason": reason, "text": search}


def filtering(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the parameters of `_wanted` in place of the command's first, which gets their result."""
    shared, own = inspect.signature(_wanted).parameters, list(inspect.signature(command).parameters.values())[1:]

    @wraps(command)
    def filtered(**given: Any) -> None:
        command(_wanted(**{name: given.pop(name) for name in shared}), **given)

    vars(filtered)["__signature__"] = inspect.Signature([*shared.values(), *own])
    filtered.__annotations__ = _wanted.__annotations__ | command.__annotations__
    return filtered
