"""Rows in and out: from a named place, or from whoever calls the workflow."""

from typing import Annotated, Any

from pydantic.json_schema import SkipJsonSchema

from towpath.data.casting import cast_columns
from towpath.data.formats import ReadSettings, WriteSettings
from towpath.data.interfaces import reach
from towpath.data.interfaces.base.contract import Interface, Mode, Types
from towpath.data.interfaces.file import LocalFiles
from towpath.sdk import Column, Field, FilePath, Resource, Rows, Settings, Step, service
from towpath.sdk.step import Given

_READ_LIMITS = [
    "Cells of CSV stay text until `types` or an expression says otherwise.",
    "The files of a glob are read by name, and must have the same columns.",
]
_WRITE_LIMITS = [
    "It publishes when the run succeeds, or when a step that is ordered after it starts. A file is replaced whole.",
    "CSV holds each cell as it is, so a spreadsheet may take one for a formula. Write xlsx for spreadsheets.",
]


class Where(Settings):
    path: Annotated[FilePath | None, Field(description="A file, or for reading a glob such as `in/*.csv`.")] = None
    resource: Annotated[
        Resource | None, Field(description="A resource, in place of `path`. The step's settings override its own.")
    ] = None
    types: Types = None
    as_bytes: SkipJsonSchema[bool] = False
    """The planner sets it before `decode` and after `encode`."""


class From(ReadSettings, Where):
    pass


class To(WriteSettings, Where):
    mode: Annotated[
        Mode | None, Field(description="For a table: how to treat the rows that are there. Default: the resource's.")
    ] = None
    keys: Annotated[list[Column] | None, Field(description="For `merge`: the columns that identify a row.")] = None


def _place(where: Where, given: Given | None = None) -> Interface[Any]:
    if given and given.path:
        # A caller's file need not look like the resource that it stands in for.
        place = reach(vars(where) | {"resource": None, "path": given.path})
        assert isinstance(place, LocalFiles)
        place.name = given.name
    else:
        place = reach(vars(where))
    place.as_bytes = where.as_bytes
    return place


@service(raw=True, column_use="named", limitations=_READ_LIMITS, example={"path": "in/*.csv"}, reports=["files"])
def read(*, where: From, step: Step) -> Rows:
    """Read rows from a file, a glob or a resource."""
    return _read(_place(where), step)


@service(
    name="input",
    raw=True,
    column_use="named",
    limitations=_READ_LIMITS,
    example={"types": {"amount": "number"}},
    reports=["files"],
)
def input_(*, where: From, step: Step) -> Rows:
    """Take the rows that the caller gives, or else those at `path` or `resource`."""
    given = step.given
    if given and given.rows is not None:
        return (cast_columns(batch, where.types, step) if where.types else batch for batch in given.rows)
    return _read(_place(where, given), step)


@service(raw=True, publishes=True, passes_rows=True, limitations=_WRITE_LIMITS, example={"path": "out/paid.parquet"})
def write(rows: Rows, *, where: To, step: Step) -> None:
    """Write rows to a file or a resource, and hand them on."""
    _write(rows, _place(where), step)


@service(raw=True, publishes=True, passes_rows=True, limitations=_WRITE_LIMITS, example={"delimiter": ";"})
def output(rows: Rows, *, where: To, step: Step) -> None:
    """Give the rows to the caller, or else write them to `path` or `resource`."""
    given = step.given
    if given is None or given.path:
        _write(rows, _place(where, given), step)


def _read(place: Interface[Any], step: Step) -> Rows:
    with place.explaining():
        yield from place.typed(place.read(step), step)


def _write(rows: Rows, place: Interface[Any], step: Step) -> None:
    with place.explaining():
        place.write(place.typed(rows, step), step)
