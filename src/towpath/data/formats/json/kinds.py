"""Which plain type, if any, holds every value of a column of JSON source text."""

from enum import Flag, auto

import polars as pl

from towpath.data.values import JSON, json_string


class Kind(Flag):
    NULL = auto()
    ABSENT = auto()
    STRING = auto()
    ESCAPE = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    OTHER = auto()


def kinds_in(sources: pl.DataFrame) -> dict[str, Kind]:
    source = pl.all()
    tests = {
        Kind.STRING: source.str.starts_with('"'),
        Kind.INTEGER: source.cast(pl.Int64, strict=False).is_not_null() & (source != "-0"),
        Kind.NULL: source == "null",
        Kind.BOOLEAN: (source == "true") | (source == "false"),
    }
    found = [Kind.ABSENT if column.has_nulls() else Kind(0) for column in sources]
    unexplained = [len(column) - column.null_count() for column in sources]
    for kind, test in tests.items():
        for index, count in _counts(sources, test, [index for index, left in enumerate(unexplained) if left]):
            found[index] |= kind
            unexplained[index] -= count
    with_strings = [index for index, kinds in enumerate(found) if Kind.STRING in kinds]
    for index, _ in _counts(sources, source.str.contains("\\", literal=True), with_strings):
        found[index] |= Kind.ESCAPE
    return {
        name: kinds | Kind.OTHER if left else kinds
        for name, kinds, left in zip(sources.columns, found, unexplained, strict=True)
    }


def _counts(sources: pl.DataFrame, test: pl.Expr, indexes: list[int]) -> list[tuple[int, int]]:
    """Those of the columns in which some values pass the test, and how many."""
    passed = pl.DataFrame([sources.to_series(index).alias(str(index)) for index in indexes]).select(test)
    return [(int(column.name), count) for column in passed if (count := int(column.sum()))]


def typed(source: pl.Expr, kinds: Kind) -> pl.Expr:
    """The values in the plain type that would write them back as they are, or else in the JSON type."""
    if kinds == Kind.STRING:
        return source.str.strip_chars('"')
    kinds &= ~Kind.NULL
    if kinds in Kind.STRING:
        return pl.when(source != "null").then(source.str.strip_chars('"'))
    if kinds == Kind.STRING | Kind.ESCAPE:
        return json_string(source)
    if kinds == Kind.INTEGER:
        return source.cast(pl.Int64, strict=False)
    if kinds == Kind.BOOLEAN:
        return pl.when(source != "null").then(source == "true")
    return source.ext.to(JSON)
