"""Checking a query, and turning its look-ups into parameters. The rest of its text stays as it was written."""

import re
from collections.abc import Iterator
from itertools import accumulate, pairwise

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from towpath.errors import Invalid
from towpath.expressions.sql_lookups import Marked, Node
from towpath.expressions.sql_syntax import statements, tokenize

_ONE_SELECT = "A query is exactly one SELECT."
_NAMED = "Write a parameter as :name."
_STARTS = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.L_PAREN)
_PLAIN = (
    *(exp.Select, exp.SetOperation, exp.Subquery, exp.With, exp.CTE, exp.From, exp.Where, exp.Group, exp.Having),
    *(exp.Qualify, exp.Order, exp.Ordered, exp.Limit, exp.Offset, exp.Distinct, exp.Filter, exp.WindowSpec),
    *(exp.Condition, exp.Func, exp.Alias, exp.Identifier, exp.DataType, exp.DataTypeParam, exp.Var),
)


def query_tree(marked: Marked) -> Node:
    dialect = Dialect.get_or_raise("duckdb")
    tokens = tokenize(marked, dialect)
    if not tokens or tokens[0].token_type not in _STARTS:
        raise Invalid(_ONE_SELECT)
    if any(token.token_type == TokenType.PLACEHOLDER and token.text == "?" for token in tokens):
        raise Invalid(_NAMED)
    sql, parameters = _bound(marked, tokens, len(marked.sql))
    bound = Marked(sql.replace("${", "$${"))
    found = statements(bound, dialect.parser(), tokens := tokenize(bound, dialect))
    if len(found) != 1 or not isinstance(found[0], exp.Query) or found[0].find(exp.DML, exp.DDL, exp.Into):
        raise Invalid(_ONE_SELECT)
    return ["query", sql, parameters, _names_in(found[0], tokens)]


def _names_in(query: exp.Query, tokens: list[Token]) -> list[str] | None:
    """All its words; None unless it reaches columns by name alone, and never by star, place or whole row."""
    tables = {each.name.casefold() for each in query.find_all(exp.Table, exp.TableAlias)}
    for node in query.walk():
        match node:
            case exp.Star():
                is_plain = isinstance(node.parent, exp.Count)
            case exp.Column():
                is_plain = node.name.casefold() not in tables
            case exp.Table():
                is_plain = isinstance(node.this, exp.Identifier)
            case exp.TableAlias():
                is_plain = not node.columns
            case exp.Join():
                is_plain = not node.method
            case exp.Columns() | exp.PositionalColumn() | exp.Dot():
                is_plain = False
            case _:
                is_plain = isinstance(node, _PLAIN)
        if not is_plain:
            return None
    # To DuckDB, `current_user` and the unit in date_trunc() may be columns. To sqlglot they are no identifiers.
    words = {token.text for token in tokens if token.token_type != TokenType.STRING}
    words |= {each.name for each in query.find_all(exp.Identifier)}
    # Of the columns `id` and `ID`, DuckDB calls the second `ID_1`.
    return sorted(words | {re.sub(r"(_[0-9]+)+$", "", word) for word in words})


def load_tree(marked: Marked) -> Node:
    """Fit to stand in parentheses. It is not parsed, since only its database knows all of its dialect."""
    tokens, end = tokenize(marked, Dialect.get_or_raise("duckdb")), len(marked.sql)
    while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
        end = tokens.pop().start
    kinds = [token.token_type for token in tokens]
    if not kinds or kinds[0] not in (*_STARTS, TokenType.VALUES, TokenType.PIVOT, TokenType.UNPIVOT):
        raise Invalid(_ONE_SELECT)
    if TokenType.SEMICOLON in kinds:
        raise Invalid(_ONE_SELECT)
    depths = list(accumulate((kind == TokenType.L_PAREN) - (kind == TokenType.R_PAREN) for kind in kinds))
    if min(depths) < 0 or depths[-1]:
        raise Invalid("The parentheses in this SQL do not match.")
    sql, parameters = _bound(marked, tokens, end)
    return ["query", sql + "\n", parameters]


def _bound(marked: Marked, tokens: list[Token], length: int) -> tuple[str, list[Node]]:
    sql, position = "", 0
    parameters: list[Node] = []
    for start, end, node, template in _values(marked, tokens):
        if node not in parameters:
            parameters.append(node)
        sql += marked.sql[position:start] + template.format(f"${parameters.index(node) + 1}")
        position = end + 1
    return marked.restore(sql + marked.sql[position:length]), parameters


def _values(marked: Marked, tokens: list[Token]) -> Iterator[tuple[int, int, Node, str]]:
    """Where each value starts and ends, what it is, and the SQL that takes its place."""
    for before, token in pairwise(tokens):
        kind = token.token_type
        if kind in (TokenType.PLACEHOLDER, TokenType.PARAMETER) and token.text == "$":
            raise Invalid(_NAMED)
        if _is_parameter(marked, before, token):
            yield before.start, token.end, marked.lookup(f"params.{token.text}"), " {}"
        elif kind == TokenType.STRING and marked.holds_lookup(token.text):
            if before.token_type in (TokenType.DATE, TokenType.TIMESTAMP, TokenType.TIMESTAMPNTZ, TokenType.INTERVAL):
                template = " interval ({}) " if before.token_type == TokenType.INTERVAL else f" {{}}::{before.text} "
                yield before.start, token.end, marked.string(token.text), template
            else:
                yield token.start, token.end, marked.string(token.text), " {} "
        elif node := marked.word(token.text, quoted=kind != TokenType.VAR):
            yield token.start, token.end, node, " {} "


def _is_parameter(marked: Marked, colon: Token, name: Token) -> bool:
    """A colon also parts a key from its value and the ends of a slice, but then it touches what comes before."""
    return (
        colon.token_type == TokenType.COLON
        and name.start == colon.end + 1
        and bool(re.fullmatch(r"[^\W\d]\w*", marked.sql[name.start : name.end + 1]))
        and not re.fullmatch(r"""[\w'")\]]""", marked.sql[colon.start - 1])
    )
