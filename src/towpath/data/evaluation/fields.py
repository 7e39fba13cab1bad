"""A field inside a struct, a JSON value, or text that holds JSON."""

from functools import partial

import msgspec
import polars as pl

from towpath.data import columns
from towpath.data.evaluation import coercion
from towpath.data.evaluation.faults import Outcome, faults_where
from towpath.data.evaluation.program import Program, Value, derived
from towpath.data.values import JSON
from towpath.errors import StepError

# Polars' JSON paths read numbers as floats, which changes `1.10` and long ids. This keeps each value's source.
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw] | None)


def field(program: Program, owner: Value, name: str) -> Value:
    if isinstance(owner.dtype, pl.Struct):
        names = [each.name for each in owner.dtype.fields]
        found = columns.match(name, names)
        if found is None:
            raise StepError(f"The column '{owner.column}' has no field '{name}'.")
        index = names.index(found)
        dtype = pl.Schema(owner.dtype.to_schema())[found]
        return derived(owner.expr.struct[index], dtype, owner)
    if owner.dtype == coercion.NULL:
        return owner
    if owner.dtype not in (JSON, coercion.TEXT):
        raise StepError(f"The expression asks for the field '{name}' of {coercion.describe(owner)}, which has none.")
    return program.checked(partial(_member, name), JSON, owner)


def _member(name: str, values: pl.Series) -> Outcome:
    is_json = values.dtype == JSON
    members: list[str | None] = []
    bad: list[int] = []
    for row, source in enumerate((values.ext.storage() if is_json else values).to_list()):
        try:
            member = (_OBJECT.decode(source or "null") or {}).get(name)
        except (msgspec.DecodeError, RecursionError):
            member = None
            bad.append(row)
        members.append(None if member is None else str(member, "utf-8"))
    no_object = pl.int_range(values.len(), eager=True).is_in([] if is_json else bad)
    faults = faults_where(no_object, f"it is not a JSON object, so it has no field '{name}'")
    return Outcome(pl.Series(members, dtype=pl.String).ext.to(JSON), faults)
