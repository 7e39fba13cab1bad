"""Parsing SQL in the planner, into a tree of plain lists that a worker evaluates without a SQL parser.

A scalar's tree is made of these nodes:

    ["column", NAME, FIELD...]      ["text", TEXT]       ["number", DIGITS]
    ["lookup", NAME, FIELD...]      ["boolean", BOOL]    ["null"]
    ["call", NAME, NODE...]         ["cast", NODE, TYPE, [SIZE...], TRYING]
    ["aggregate", NAME, DISTINCT, NODE]

A query's tree is ["query", SQL, [NODE...], NAMES], where each node is a text or a look-up and stands for `$1`, `$2`, ….
NAMES are its words, or null if it may use columns that it does not name. A load's tree lacks them.
"""

from dataclasses import dataclass
from typing import Any

from towpath.errors import Invalid
from towpath.expressions.sql_lookups import Marked

MAX_SCALAR_LENGTH = 20_000
MAX_QUERY_LENGTH = 200_000
TOO_DEEP = "This SQL is nested too deeply. Split it over several columns or steps."


@dataclass(frozen=True)
class Parsed:
    tree: list[Any]
    lookups: list[str]


def parse(text: str, format: str, *, columns: bool = True) -> Parsed:
    """Check SQL of one of the formats in `sdk.settings`. Without `columns` there is no row, as in a step's `when`."""
    if not text.strip():
        raise Invalid("The SQL is empty.")
    limit = MAX_QUERY_LENGTH if format in ("sql-query", "sql-load") else MAX_SCALAR_LENGTH
    if len(text) > limit:
        raise Invalid(f"This SQL is longer than {limit:,} characters. Pass long lists as a parameter, or use `join`.")
    marked = Marked(text)
    try:
        # sqlglot is slow to import, and many commands parse no SQL.
        if format == "sql-query":
            from towpath.expressions.sql_query import query_tree

            tree = query_tree(marked)
        elif format == "sql-load":
            from towpath.expressions.sql_query import load_tree

            tree = load_tree(marked)
        else:
            from towpath.expressions.sql_scalar import scalar_tree

            tree = scalar_tree(marked, format, columns=columns)
    except RecursionError:
        raise Invalid(TOO_DEEP) from None
    return Parsed(tree, list(marked.used))
