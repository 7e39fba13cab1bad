"""Which plain type, if any, holds every value of a column of JSON source text."""

from enum import Flag, auto

import polars as pl

from towpath.data.values import JSON, json_string


class Kind(Flag):
    NULL = auto()
    ABSENT = auto()
    STRING = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    OTHER = auto()


def kinds_in(sources: pl.DataFrame) -> dict[str, Kind]:
    source = pl.all()
    tests = {
        Kind.NULL: source == "null",
        Kind.STRING: source.str.starts_with('"'),
        Kind.BOOLEAN: (source == "true") | (source == "false"),
        Kind.INTEGER: source.cast(pl.Int64, strict=False).is_not_null() & (source != "-0"),
    }
    counts = {kind: sources.select(test.sum()).row(0) for kind, test in tests.items()} if sources.width else {}
    found = {}
    for index, column in enumerate(sources):
        tally = {kind: row[index] for kind, row in counts.items()} | {Kind.ABSENT: column.null_count()}
        tally[Kind.OTHER] = len(column) - sum(tally.values())
        found[column.name] = Kind(sum(kind.value for kind, count in tally.items() if count))
    return found


def typed(source: pl.Expr, kinds: Kind) -> pl.Expr:
    """The values in the plain type that would write them back as they are, or else in the JSON type."""
    kinds &= ~Kind.NULL
    if kinds in Kind.STRING:
        return json_string(source)
    if kinds == Kind.INTEGER:
        return source.cast(pl.Int64, strict=False)
    if kinds == Kind.BOOLEAN:
        return pl.when(source != "null").then(source == "true")
    return source.ext.to(JSON)
