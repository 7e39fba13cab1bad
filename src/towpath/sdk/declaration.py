"""One declaration per service: a function's signature, plus what a signature cannot say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])
ColumnUse = Literal["all", "named", "keeps_named", "drops_named"]


@dataclass(frozen=True)
class PortsFrom:
    """Output ports named after the keys of a setting, followed by some fixed ones."""

    setting: str
    fixed: Sequence[str] = ()


@dataclass(frozen=True)
class Declaration:
    name: str | None = None
    limitations: Sequence[str] = ()
    example: Mapping[str, Any] = field(default_factory=dict)
    rowwise: bool = False
    raw: bool = False
    outputs: Sequence[str] | PortsFrom = ()
    publishes: bool = False
    passes_rows: bool = False
    reports: Sequence[str] = ()
    admin_only: bool = False
    keeps_running: bool = False
    binds: bool = False
    keeps_state: bool | str = False
    column_use: ColumnUse | Callable[[Mapping[str, Any]], ColumnUse] = "all"


def service(
    *,
    name: str | None = None,
    limitations: Sequence[str] = (),
    example: Mapping[str, Any] | None = None,
    rowwise: bool = False,
    raw: bool = False,
    outputs: Sequence[str] | PortsFrom = (),
    publishes: bool = False,
    passes_rows: bool = False,
    reports: Sequence[str] = (),
    admin_only: bool = False,
    keeps_running: bool = False,
    binds: bool = False,
    keeps_state: bool | str = False,
    column_use: ColumnUse | Callable[[Mapping[str, Any]], ColumnUse] = "all",
) -> Callable[[Function], Function]:
    """Say more about a service than its signature does. A plain function is a service too.

    Positional arguments are inputs: `pl.DataFrame` (the whole table), `pl.LazyFrame` (the whole table, on disk when it
    is large; it can be collected more than once) or `Rows` (a stream). `*args` takes one or more. Keyword-only
    arguments are settings. The result is a `pl.DataFrame`, a `pl.LazyFrame`, `Rows`, a dict of frames by port, or None.
    The docstring's first line is the summary.

    Args:
        name: For a built-in whose name Python reserves. The default is the function's name.
        limitations: What a user must know before trusting it. Shown wherever the service is chosen.
        example: Settings for the reference page.
        rowwise: Each row's result depends on that row alone. The function is then called for each batch, from
            several threads at once, and fuses with its neighbours.
        raw: The function sees the `ORIGIN` column, and columns of the `JSON` type as they are. It keeps `ORIGIN` if
            its rows still stand for the rows that came in.
        outputs: The ports of a function that returns a dict.
        publishes: The function writes through `Step.stage`.
        passes_rows: The function returns None, and the step hands on the rows that it got.
        reports: The attributes that it records with `Step.report`.
        admin_only: Only an admin can put it in a workflow, call such a workflow from another, or see its runs' rows.
        keeps_running: Its workflow is deployed. The function calls `Step.health` once it is up, and returns when
            `Step.stopping` is true.
        binds: Its settings `inputs` and `outputs`, of which it may lack one, list resources that it reaches by itself.
            A step gives them as it does for a command.
        keeps_state: It uses `Step.state`: always, or whenever the setting of this name is given.
        column_use: Lets sources skip the columns that no step uses, which then arrive as nulls of the type `pl.Null`.
            With `named`, the function looks only at the columns that its settings name, and hands on the others as
            they are. With `keeps_named` it hands on no others, and with `drops_named` it only removes those that
            its setting `columns` lists. A function from the settings may choose.
    """

    def declare(function: Function) -> Function:
        function.__dict__["__towpath__"] = Declaration(
            name,
            limitations,
            example or {},
            rowwise,
            raw,
            outputs,
            publishes,
            passes_rows,
            reports,
            admin_only,
            keeps_running,
            binds,
            keeps_state,
            column_use,
        )
        return function

    return declare


def declaration_of(function: Callable[..., Any]) -> Declaration | None:
    return getattr(function, "__towpath__", None)
