"""Rows in and out: from a named place, or from whoever calls the workflow."""

from typing import Annotated, Any

from towpath.data.casting import cast_columns
from towpath.data.formats import ReadSettings, WriteSettings
from towpath.data.interfaces import file
from towpath.data.interfaces.file import FileSettings, Types
from towpath.sdk import ORIGIN, Field, FilePath, Resource, Rows, Settings, Step, service

_READ_LIMITS = [
    "Cells of CSV stay text until `types` or an expression says otherwise.",
    "The files of a glob are read by name, and must have the same columns.",
]
_WRITE_LIMITS = [
    "It replaces the file whole, when the run succeeds or when a step that is ordered after it starts.",
    "CSV holds each cell as it is, so a spreadsheet may take one for a formula. Write xlsx for spreadsheets.",
]


class Where(Settings):
    path: Annotated[FilePath | None, Field(description="A file, or for reading a glob such as `in/*.csv`.")] = None
    resource: Annotated[
        Resource | None, Field(description="A resource, in place of `path`. The step's settings override its own.")
    ] = None
    types: Types = None


class From(ReadSettings, Where):
    pass


class To(WriteSettings, Where):
    pass


def _file(where: Where, path: str | None = None) -> FileSettings:
    own: dict[str, Any] = {name: value for name, value in where if value is not None and name != "resource"}
    shared = {name: value for name, value in (where.resource or {}).items() if name != "interface"}
    # A caller's file need not look like the resource that it stands in for.
    return FileSettings(**(own | {"path": path} if path else shared | own))


@service(raw=True, limitations=_READ_LIMITS, example={"path": "in/*.csv"}, reports=["files"])
def read(*, where: From, step: Step) -> Rows:
    """Read rows from a file, a glob or a resource."""
    return file.read(_file(where), step)


@service(name="input", raw=True, limitations=_READ_LIMITS, example={"types": {"amount": "number"}}, reports=["files"])
def input_(*, where: From, step: Step) -> Rows:
    """Take the rows that the caller gives, or else those at `path` or `resource`."""
    given = step.given
    if given and given.rows is not None:
        return (cast_columns(batch, where.types, step) if where.types else batch for batch in given.rows)
    return file.read(_file(where, given.path if given else None), step, given.name if given else None)


@service(raw=True, publishes=True, passes_rows=True, limitations=_WRITE_LIMITS, example={"path": "out/paid.parquet"})
def write(rows: Rows, *, where: To, step: Step) -> None:
    """Write rows to a file or a resource, and hand them on."""
    _write(rows, _file(where), step, None)


@service(raw=True, publishes=True, passes_rows=True, limitations=_WRITE_LIMITS, example={"delimiter": ";"})
def output(rows: Rows, *, where: To, step: Step) -> None:
    """Give the rows to the caller, or else write them to `path` or `resource`."""
    given = step.given
    if given is None or given.path:
        _write(rows, _file(where, given.path if given else None), step, given.name if given else None)


def _write(rows: Rows, settings: FileSettings, step: Step, name: str | None) -> None:
    typed = (cast_columns(batch, settings.types, step) if settings.types else batch for batch in rows)
    file.write((batch.drop(ORIGIN) for batch in typed), settings, step, name)
