"""Which tables a SELECT reads."""

from functools import cache

from sqlglot import Dialect, exp
from sqlglot.parser import Parser

from towpath.errors import Invalid
from towpath.expressions.sql import MAX_QUERY_LENGTH, TOO_DEEP
from towpath.expressions.sql_lookups import Marked
from towpath.expressions.sql_syntax import statements, tokenize

_QUERIES = (exp.Query, exp.Values, exp.Pivot, exp.Table)
_WRITES = (exp.DML, exp.DDL, exp.Into)


@cache
def _parser(dialect_name: str) -> Parser:
    return Dialect.get_or_raise(dialect_name).parser()


def tables_read(text: str, dialect_name: str) -> list[tuple[str, str]]:
    """The schema, or '', and the name of each, as written. Common table expressions and functions are none."""
    if len(text) > MAX_QUERY_LENGTH:
        raise Invalid(f"This SQL is longer than {MAX_QUERY_LENGTH:,} characters.")
    marked, parser = Marked(text), _parser(dialect_name)
    try:
        found = statements(marked, parser, tokenize(marked, parser.dialect))
    except RecursionError:
        raise Invalid(TOO_DEEP) from None
    is_query = len(found) == 1 and isinstance(found[0], _QUERIES)
    nodes: list[exp.Expr] = list(found[0].find_all(exp.Table, exp.CTE, *_WRITES)) if is_query else []
    if not is_query or any(isinstance(node, _WRITES) for node in nodes):
        raise Invalid("The SQL of a load is exactly one SELECT.")
    common = {node.alias.lower() for node in nodes if isinstance(node, exp.CTE)}
    tables: dict[tuple[str, str], None] = {}
    for table in (node for node in nodes if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier)):
        if marked.holds_lookup(table.db + table.name):
            marked.word(".".join(filter(None, (table.db, table.name))), quoted=True)
        if table.db or table.name.lower() not in common or not _is_common(table):
            tables[table.db, table.name] = None
    return list(tables)


def _is_common(table: exp.Table) -> bool:
    """In `with orders as (select * from orders)`, the inner name is still the table's."""
    node: exp.Expr = table
    while parent := node.parent:
        if isinstance(parent, exp.With):
            visible = parent.expressions if parent.recursive else parent.expressions[: node.index]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not node else []
        if any(each.alias.lower() == table.name.lower() for each in visible):
            return True
        node = parent
    return False
